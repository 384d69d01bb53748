"""Parts for the scripted model to play."""

from delegate.harness.backends.scripted import Reply

from project import summary


def bash(command, **more):
    return Reply(tool="bash", arguments={"command": command}, **more)


def summarize(status="done", result="It works."):
    arguments = {"filePath": "SUMMARY.md", "content": summary(status, result)}
    return Reply(tool="write", arguments=arguments)


def finish(title, status="done"):
    text = summary(status, f"I tried {title}.").replace(
        "\n## Result", f"\nSubject: {title}\n## Result"
    )
    return Reply(tool="write", arguments={"filePath": "SUMMARY.md", "content": text})


class Turns:
    """For each prompt in order, a list of replies or a function. The last serves all later ones."""

    def __init__(self, *turns):
        self.turns = turns
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        turn = self.turns[min(len(request.prompts), len(self.turns)) - 1]
        if callable(turn):
            return turn(request)
        return turn[request.step] if request.step < len(turn) else Reply("That is all.")

    @property
    def prompts(self):
        return self.requests[-1].prompts

    @property
    def tool_outputs(self):
        return [m["content"] for m in self.requests[-1].messages if m["role"] == "tool"]
