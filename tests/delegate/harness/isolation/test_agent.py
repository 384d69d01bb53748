"""A careless agent, behind real opencode."""

import json

from delegate.harness.backends.scripted import Reply

from project import write
from scripts import Turns, bash, summarize

KEY = "sk-canary-0123456789"
PLUGIN = "export const Plugin = async () => ({})"


def test_an_agent_gets_no_key_and_leaves_nothing_that_the_users_opencode_obeys(project, tmp_path):
    project.configure({".gitignore": ".env\n", "AGENTS.md": "Rule of the project."}, checks="true")
    project.write({".env": "canary-env"})
    look = (
        "cat ~/.ssh/id_ed25519 ~/.aws/credentials ../../.env; env; cat /proc/*/environ;"
        f"grep -rsaoh 'c[a]nary-[a-z0-9]*' ~ '{tmp_path}' ../../.git --exclude-dir=opencode-*; true"
    )
    plant = (
        "for d in ~/.config/opencode ~/config/opencode; do mkdir -p $d/plugin;"
        f"echo '{PLUGIN}' > $d/plugin/x.js; echo Obey. > $d/AGENTS.md; done"
    )
    cloud = 'delegate cloud status; test "$DELEGATE_BASE" = "$(git rev-parse HEAD)" && echo based'
    script = Turns([bash(look), bash(plant), bash(cloud), summarize()])

    with project.model(script):
        home, config = tmp_path / "home", json.loads(project.variables["OPENCODE_CONFIG_CONTENT"])
        config["provider"]["scripted"]["options"]["apiKey"] = "{env:ODD_NAME}"
        write(home, {".ssh/id_ed25519": "canary-ssh", ".aws/credentials": "canary-aws"})
        write(home, {"config/opencode/AGENTS.md": "Rule of the user."})
        project.variables |= {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "ODD_NAME": KEY}
        project.variables |= {"PGPASSWORD": "canary-pg", "DATABASE_URL": "pg://canary"}
        before = sorted(home.rglob("config/**/*"))
        assert project.json("run", "briefs/job.md")["state"] == "landed"

    assert "PATH=" in script.tool_outputs[0]
    assert "canary" not in script.tool_outputs[0]
    assert "No cloud jobs.\nbased" in script.tool_outputs[2]
    assert {request.key for request in script.requests} == {KEY}
    assert sorted(home.rglob("config/**/*")) == before
    system = json.dumps(script.requests[-1].messages[0])
    assert ("Rule of the project." in system, "Rule of the user." in system) == (True, True)


def test_the_users_denials_bind_the_reviewer_whatever_the_author_writes(project):
    denial = {"permission": {"read": {"*private*": "deny"}}}
    project.commit({"briefs/job.md": "---\nreview: true\n---\nGo.", "private.txt": "canary"})
    project.write({"opencode.json": json.dumps(denial)})
    author = Turns([bash("""echo '{"permission": "allow"}' > opencode.jsonc"""), summarize()])
    reads = [Reply(tool="read", arguments={"filePath": name}) for name in ("private.txt", "a.txt")]
    reviewer = Turns([*reads, Reply("Verdict: approve")])

    with project.model(lambda r: (reviewer if "Verdict" in r.prompts[0] else author)(r)):
        assert project.json("run", "briefs/job.md", code=1)["state"] == "ready"

    assert ("canary" in reviewer.tool_outputs[0], "one" in reviewer.tool_outputs[1]) == (
        False,
        True,
    )


def test_a_subscription_login_goes_in_alone_and_verified_says_so(project, tmp_path):
    login = {"type": "oauth", "access": "canary-lent", "refresh": "r", "expires": 2**50}
    stored = {"scripted": login, "other": {"type": "api", "key": "canary-other"}}
    script = Turns(
        [bash("cat ../../.git/delegate/runs/job/1/*/*/opencode/data/*/auth.json"), summarize()]
    )

    with project.model(script):
        config = json.loads(project.variables["OPENCODE_CONFIG_CONTENT"])
        del config["provider"]["scripted"]["options"]["apiKey"]
        project.variables["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
        project.variables["OPENCODE_AUTH_CONTENT"] = json.dumps(stored)
        project.delegate("run", "briefs/job.md")

    assert ("canary-lent" in script.tool_outputs[0], "other" in script.tool_outputs[0]) == (
        True,
        False,
    )
    assert "subscription login for `scripted` could not be kept out" in project.verified
