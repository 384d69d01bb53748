"""What the events say about one turn of an agent. It touches no process, file or clock."""

from collections import Counter, defaultdict

from delegate.harness.backends.events import (
    MAIN,
    Called,
    Charged,
    Ended,
    Event,
    Failing,
    Noted,
    ProviderFault,
    Said,
    ToolBegan,
    ToolEnded,
)
from delegate.harness.state.transcript import LineKind

# An agent may ask again at once, for ever, when a stream ends badly or a context stays too long.
MAX_IDLE_REPLIES = 8
# (calls in a row, how few distinct ones among them make a loop)
LOOPS = ((12, 1), (40, 3))
# A call that takes longer is waiting for something, and may rightly be repeated.
PATIENT_CALL_SECONDS = 10


class Turn:
    def __init__(self) -> None:
        self.model: str | None = None
        """Known once the model has been called, which proves that the prompt arrived."""
        self.ended: Ended | None = None
        self.fault: ProviderFault | None = None
        """Why the provider's last call failed, until one succeeds."""
        self.failing_since = self.last_failure = 0.0
        self.last_words = ""
        self.trails_off = True
        """Whether the last reply was empty."""
        self._last_sign, self._uncounted = 0.0, 0
        # By thread: a dozen subagents that each begin alike are no loop.
        self._idle_replies: Counter[str] = Counter()
        self._calls: defaultdict[str, list[str]] = defaultdict(list)
        self._running: dict[str, tuple[ToolBegan, float]] = {}

    @property
    def is_in_tool(self) -> bool:
        """A subagent is the model at work, so it can stall. Its own tools are counted for it."""
        return any(not tool.is_subagent for tool, _ in self._running.values())

    def silence(self, now: float) -> float:
        """For how long nothing has happened. A running tool is something happening."""
        return 0 if self.is_in_tool else now - self._last_sign

    @property
    def is_cut_off(self) -> bool:
        """Whether reply after reply breaks off before the provider has even counted it."""
        return self._uncounted > MAX_IDLE_REPLIES // 2

    def runaway(self) -> str | None:
        if max(self._idle_replies.values(), default=0) > MAX_IDLE_REPLIES:
            return f"The model was called {MAX_IDLE_REPLIES} times and never finished a reply."
        for length, distinct in LOOPS:
            recent = (calls[-length:] for calls in self._calls.values())
            if any(len(calls) == length and len(set(calls)) <= distinct for calls in recent):
                return f"The same tool calls were repeated {length} times in a row."
        return None

    def see(self, event: Event, now: float) -> tuple[LineKind, str] | None:
        """Take in one event. Returns what it adds to the transcript."""
        self._last_sign = now
        match event:
            case Called(thread, model):
                self._idle_replies[thread] += 1
                if thread == MAIN:
                    self.model, self.trails_off = model, True
            case Said(thread, text) if text.strip():
                if thread == MAIN:
                    self.last_words, self.trails_off = text.strip(), False
                return "agent", text.strip()
            case ToolBegan():
                self._running[event.key] = event, now
                self._idle_replies[event.thread], self.fault, self._uncounted = 0, None, 0
                self.trails_off |= event.thread == MAIN
                return "tool", event.gist
            case ToolEnded(key, output) if key in self._running:
                self._count(*self._running.pop(key), now)
                return ("output", output.strip()) if output.strip() else None
            case Noted(text):
                return "output", text
            case Charged(is_estimate=is_estimate):
                self._uncounted = self._uncounted + 1 if is_estimate else 0
                # A call on the side, as for a title, may get through while the agent waits as told.
                if self.fault and not self.fault.retry_at:
                    self.fault = None
            case Failing(fault):
                is_news = self.fault is None
                self.fault, self.failing_since = fault, now if is_news else self.failing_since
                self.last_failure = now
                self._idle_replies.clear()
                return ("harness", f"The provider fails: {fault.message}") if is_news else None
            case Ended():
                self.ended = event
        return None

    def _count(self, tool: ToolBegan, began: float, now: float) -> None:
        calls = self._calls[tool.thread]
        if now - began > PATIENT_CALL_SECONDS:
            calls.clear()
        else:
            calls.append(tool.gist + tool.arguments)
            del calls[: -max(length for length, _ in LOOPS)]
