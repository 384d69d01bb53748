import pytest

from delegate.harness.backends.opencode.turn import ProviderError, Turn


def reply(turn, key, now=0, session="s"):
    info = {"id": key, "role": "assistant", "sessionID": session, "time": {}}
    info |= {"providerID": "p", "modelID": "m"}
    turn.see({"type": "message.updated", "properties": {"info": info}}, now)


def tool(turn, key, status, now, name="bash", command="x", session="s"):
    state = {"status": status, "input": {"command": command}}
    part = {
        "id": key,
        "messageID": "m",
        "sessionID": session,
        "type": "tool",
        "tool": name,
        "state": state,
    }
    turn.see({"type": "message.part.updated", "properties": {"part": part}}, now)


@pytest.fixture
def turn():
    turn = Turn("s", 0)
    reply(turn, "m")
    return turn


def test_an_hour_in_a_silent_tool_is_no_stall_but_heartbeats_are_no_life(turn):
    tool(turn, "t", "running", 1)
    assert turn.silence(3600) == 0

    tool(turn, "t", "completed", 3600)
    turn.see({"type": "server.heartbeat"}, 3650)
    assert turn.silence(3700) == 100


def test_a_subagent_can_stall(turn):
    tool(turn, "t", "running", 1, name="task")

    assert turn.silence(601) == 600


@pytest.mark.parametrize(
    ("kinds", "seconds", "is_loop"), [(1, 1, True), (2, 1, True), (5, 1, False), (1, 60, False)]
)
def test_quick_repeats_are_a_loop_and_patient_polling_is_not(turn, kinds, seconds, is_loop):
    for call in range(50):
        tool(turn, call, "running", call * seconds, command=str(call % kinds))
        tool(turn, call, "completed", (call + 1) * seconds, command=str(call % kinds))

    assert bool(turn.runaway()) == is_loop


def test_many_subagents_that_begin_alike_are_no_runaway(turn):
    for session in range(20):
        reply(turn, session, session=session)
    assert not turn.runaway()

    for session in range(20):
        tool(turn, f"t{session}", "completed", 1, session=session)
    assert not turn.runaway()


def test_the_echo_of_an_abort_does_not_end_the_next_turn():
    turn = Turn("s", 0)
    aborted = {"sessionID": "s", "error": {"name": "MessageAbortedError"}}
    turn.see({"type": "session.error", "properties": aborted}, 0)
    turn.see({"type": "session.idle", "properties": {"sessionID": "s"}}, 0)

    assert (turn.may_be_over, turn.error) == (False, None)


def test_an_error_that_opencode_got_past_is_forgotten(turn):
    overflow = {"sessionID": "s", "error": {"name": "ContextOverflowError"}}
    turn.see({"type": "session.error", "properties": overflow}, 0)
    assert turn.error

    reply(turn, "compaction")
    assert turn.error is None


@pytest.mark.parametrize(
    ("status", "passes"), [(401, False), (404, False), (429, True), (503, True)]
)
def test_only_a_refusal_is_lasting(status, passes):
    error = {"name": "APIError", "data": {"message": "No.", "statusCode": status}}

    assert ProviderError.of(error) == ProviderError(f"No. (HTTP {status})", passes)
