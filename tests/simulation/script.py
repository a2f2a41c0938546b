"""A script: commands at the left margin, each followed by what then happened, indented."""

from pathlib import Path

from .commands import Commands
from .invariants import BrokenInvariantError
from .jobs import Job
from .world import World

SCRIPTS = sorted(Path(__file__).with_name("scripts").rglob("*.txt"))


class Script:
    """Runs lines one at a time, and keeps the text."""

    def __init__(self, is_strict=False):
        self.lines, self.world, self._is_strict = [], None, is_strict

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
            self.world = World(Job(*plain, **named), self.lines.append, self._is_strict)
            self.world.submit()
        else:
            getattr(Commands(self.world), command.replace("-", "_"))(*plain, **named)

    def replay(self, text):
        for line in text.splitlines():
            if not line.startswith(" "):
                self.run(line)


def transcript(path):
    """A file's commands with what happens now, and the invariant that they break, if any. None is waived."""
    with Script(is_strict=True) as script:
        try:
            script.replay(path.read_text())
        except BrokenInvariantError as error:
            return f"{script}    BROKEN  {error}\n", error
        return str(script), None
