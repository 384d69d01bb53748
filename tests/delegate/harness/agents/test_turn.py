import pytest

from delegate.harness.agents.turn import Turn
from delegate.harness.backends.events import (
    MAIN,
    Called,
    Charged,
    Failing,
    ProviderFault,
    ToolBegan,
    ToolEnded,
)
from delegate.harness.isolation.metering import Tokens


def test_an_hour_in_a_silent_tool_is_no_stall():
    turn = Turn()
    turn.see(ToolBegan("t", MAIN, "bash x", ""), 1)
    assert turn.silence(3600) == 0
    turn.see(ToolEnded("t", ""), 3600)
    assert turn.silence(3700) == 100


def test_a_subagent_can_stall():
    turn = Turn()
    turn.see(ToolBegan("t", MAIN, "task", "", is_subagent=True), 1)
    assert turn.silence(601) == 600


@pytest.mark.parametrize(
    ("kinds", "seconds", "is_loop"), [(1, 1, True), (2, 1, True), (5, 1, False), (1, 60, False)]
)
def test_quick_repeats_are_a_loop_and_patient_polling_is_not(kinds, seconds, is_loop):
    turn = Turn()
    for call in range(50):
        turn.see(ToolBegan(str(call), MAIN, "bash", str(call % kinds)), call * seconds)
        turn.see(ToolEnded(str(call), ""), (call + 1) * seconds)
    assert bool(turn.runaway()) == is_loop


def test_neither_many_subagents_nor_many_retries_are_a_runaway():
    turn = Turn()
    for thread in map(str, range(20)):
        for event in (
            Called(thread, "m"),
            ToolBegan(thread, thread, "ls", ""),
            ToolEnded(thread, ""),
        ):
            turn.see(event, 0)
        turn.see(Called(MAIN, "m"), 0)
        turn.see(Failing(ProviderFault("outage", "Busy")), 0)
    assert not turn.runaway()


@pytest.mark.parametrize(
    ("status", "kind"), [(401, "refused"), (404, "refused"), (429, "outage"), (529, "outage")]
)
def test_only_a_refusal_is_lasting(status, kind):
    assert ProviderFault.of_status(status, "No.") == ProviderFault(kind, f"No. (HTTP {status})")


@pytest.mark.parametrize(("retry_at", "is_over"), [(None, True), (3600, False)])
def test_a_call_on_the_side_does_not_end_a_wait_that_the_provider_asked_for(retry_at, is_over):
    turn = Turn()
    turn.see(Failing(ProviderFault.of_status(429, "Slow down", retry_at)), 1)

    turn.see(Charged("small", Tokens(10, 5)), 1)
    assert (turn.fault is None) == is_over
    turn.see(ToolBegan("t", MAIN, "bash x", ""), 2)
    assert turn.fault is None
