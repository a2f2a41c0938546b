"""A script: commands at the left margin, each followed by what then happened, indented."""

from .commands import Commands
from .jobs import Job
from .world import World


class Script:
    """Runs lines one at a time, and keeps the text."""

    def __init__(self):
        self.lines, self.world = [], None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.world:
            self.world.close()

    def __str__(self):
        return "\n".join(self.lines) + "\n"

    def run(self, line):
        self.lines.append(line)
        if not line or line.startswith("#"):
            return
        command, *words = line.split()
        plain = [word for word in words if "=" not in word]
        named = dict(word.split("=") for word in words if "=" in word)
        if command == "job":
            self.world = World(Job(*plain, **named), self.lines.append)
            self.world.submit()
        else:
            getattr(Commands(self.world), command.replace("-", "_"))(*plain, **named)

    def replay(self, text):
        for line in text.splitlines():
            if not line.startswith(" "):
                self.run(line)
