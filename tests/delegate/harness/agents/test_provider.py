"""Outages, prices and settings, through opencode."""

import itertools
import json
import random
import time

import pytest

from delegate.harness.agents.outages import Outage
from delegate.harness.backends.scripted import Reply
from delegate.harness.backends.scripted.wires import wire_at
from delegate.harness.isolation.metering import Tokens, exchange_of
from delegate.harness.state.decisions import Halt
from delegate.harness.terms.terms import Staff

from scripts import Turns, bash, summarize

WORK = Turns([summarize()])


def with_settings(project, **more):
    config = json.loads(project.variables["OPENCODE_CONFIG_CONTENT"])
    project.variables["OPENCODE_CONFIG_CONTENT"] = json.dumps(config | more)


def test_one_runs_outage_holds_back_others_of_the_same_model_alone(project):
    log = project.prepare().log
    first, second, other = (
        Outage(project.repository, Staff("opencode", model), log, minutes=1)
        for model in ("a/model", "a/model", "b/model")
    )
    first.report(used_up := Halt("outage", "Used up", time.time() + 3600))

    assert other.wait() is None
    assert second.wait() == used_up


@pytest.mark.soak
def test_a_batch_waits_out_rate_limits_as_one(project):
    project.commit({f"batch/{name}.md": f"Do {name}." for name in "abc"})
    calls = []

    def script(request):
        calls.append(time.time())
        if calls[-1] < calls[0] + 25:
            return Reply("Slow down", status=429, headers={"Retry-After": "1"})
        return WORK(request)

    with project.model(script):
        runs = project.json("run", "batch", "--jobs", "3", "--resumes", "0")["runs"]
    assert [run["state"] for run in runs] == ["landed"] * 3
    assert len([at for at in calls if calls[0] + 17 < at < calls[0] + 25]) <= 2


def test_an_outage_past_the_ceiling_ends_the_wait_and_the_next_command_tries_again(project):
    with project.model(
        lambda request: Reply("Used up", status=429, headers={"Retry-After": "3600"})
    ):
        run = project.json("run", "briefs/job.md", "--outage-minutes", "30", code=1)
    assert (run["state"], run["resumes"]) == ("limit", 0)
    assert "Used up" in run["reason"]
    assert "--outage-minutes 12" in run["next"]
    with project.model(WORK):
        project.delegate("run", "briefs/job.md")


@pytest.mark.parametrize(
    ("settings", "flags", "state", "cost"),
    [
        ("", [], "landed", 30),
        ("", ["--cost", "20"], "limit", 30),
        ("prices = {no-model = 0}", ["--cost", "0.01"], "landed", 0),
    ],
)
def test_only_a_limit_that_the_user_set_stops_an_unpriced_local_model(
    project, settings, flags, state, cost
):
    project.commit({"delegate.toml": settings})
    script = Turns([bash("true", tokens=500_000)] * 4 + [bash("sleep 1"), summarize()])
    with project.model(script):
        run = project.json("run", "briefs/job.md", *flags, code=int(state == "limit"))
    assert (run["state"], run["cost_is_estimate"]) == (state, cost > 0)
    assert 0.7 * cost <= run["cost"] <= 1.1 * cost


def test_the_brief_outlasts_compaction_and_a_default_agent_that_cannot_edit(project):
    compacted = []

    def script(request):
        if not request.tools:
            compacted.append(None)
            return Reply("We were at work.")
        if not compacted:
            return bash(f"seq 9999; echo {len(request.messages)}", tokens=999_000)
        compacted.append(json.dumps(request.messages))
        return summarize() if len(compacted) == 2 else Reply("Done.")

    with project.model(script):
        with_settings(project, default_agent="plan", compaction={"tail_turns": 0})
        assert project.json("run", "briefs/job.md")["resumes"] == 0
    assert compacted[1].count("# Do the job") == 1
    assert "You may not change" in compacted[1]


@pytest.mark.parametrize(
    "path", ["/chat/completions", "/messages", "/responses", "/models/m:streamGenerateContent"]
)
def test_usage_is_read_wherever_the_stream_is_cut_into_chunks(path):
    rng = random.Random(1)
    for _ in range(20):
        reply = Reply('"prompt_tokens": 99999999', tokens=rng.randrange(1, 10**6))
        body = "".join(
            f"data: {json.dumps(each)}\n\n" for each in wire_at(path).stream(reply)
        ).encode()
        cuts = [0, *sorted(rng.sample(range(1, len(body)), 30)), len(body)]
        chunks = (b"%x\r\n%s\r\n" % (b - a, body[a:b]) for a, b in itertools.pairwise(cuts))
        answer = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + b"".join(chunks)
        call = exchange_of("p", False, path, b'{"model": "m"}', answer)
        assert (call.model, call.tokens, call.is_estimate) == ("m", Tokens(reply.tokens), False)
