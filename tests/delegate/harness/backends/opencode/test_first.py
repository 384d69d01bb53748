from delegate.harness.backends.events import Ended
from delegate.harness.backends.opencode.first import FirstDialect


class Server:
    def call(self, method, path, body=None):
        return [{"name": "build", "permission": []}] if path == "/agent" else {"id": "s"}


def endings(*events):
    dialect = FirstDialect(Server(), None)
    dialect.open_session(None, "job", is_reviewer=False)
    dialect.prompt("Go.")
    raw = ({"type": kind, "properties": {"sessionID": "s", **more}} for kind, more in events)
    return [each for event in raw for each in dialect.translate(event) if isinstance(each, Ended)]


def reply(key):
    info = {"id": key, "role": "assistant", "sessionID": "s", "time": {}}
    return "message.updated", {"info": info | {"providerID": "p", "modelID": "m"}}


def error(name):
    return "session.error", {"error": {"name": name}}


IDLE = "session.idle", {}


def test_the_echo_of_an_abort_does_not_end_the_next_turn():
    assert endings(error("MessageAbortedError"), IDLE) == []


def test_an_error_that_opencode_got_past_is_forgotten():
    assert endings(reply("a"), error("ContextOverflowError"), reply("b"), IDLE)[-1] == Ended()
