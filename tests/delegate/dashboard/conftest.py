import asyncio
import time

import pytest

from delegate.dashboard.app import Dashboard


class Watcher:
    """A person in front of the dashboard, who knows only what its screen shows."""

    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.strips)

    async def until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.03)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def sees_row(self, *cells):
        wanted = " ".join(cells)
        await self.until(lambda: wanted in " ".join(self.screen.split()))


@pytest.fixture
def watch(project, monkeypatch):
    """Plays an `async def scene(watcher)` in a terminal of 80 by 24."""
    monkeypatch.setattr("delegate.dashboard.board.REST_SECONDS", (0.05, 0.2))

    async def play(scene):
        async with Dashboard(project.repository).run_test(
            size=(80, 24), notifications=True
        ) as pilot:
            await scene(Watcher(pilot))

    return lambda scene: asyncio.run(play(scene))
