# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads a script of sh or bash far enough to say where each of its commands, pipelines and lists is."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

SHELL = re.compile(r"(.*/)?(ba|da|a)?sh")

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_REDIRECTION = re.compile(r"\d*(<<<|<<-?|[<>]&|>>|>\||<>|[<>](?!\())")
_PLAIN = re.compile(r"""[^ \t\n;&|<>()'"`$\\]+|\\.?|'[^']*'|\$'(?:\\.|[^'\\])*'""", re.DOTALL)
_RESERVED = re.compile(r"(?:[a-z]+|[{}!]|\[\[|\]\])(?=[\s;&|<>()]|\Z)")
_FUNCTION = re.compile(r"function[ \t]+[\w:.-]+(?:[ \t]*\([ \t]*\))?|[\w:.-]+[ \t]*\([ \t]*\)")
_CLOSERS = {"then", "elif", "else", "fi", "do", "done", "esac", "}"}


class ShellSyntaxError(ValueError):
    """Its argument is the place in the script."""


class Span(NamedTuple):
    start: int
    end: int


class Command(NamedTuple):
    start: int
    end: int
    #: Without redirections. A compound command has only its first.
    words: list[Span]


class Pipeline(NamedTuple):
    start: int
    stages: list[Command]


@dataclass
class AndOrList:
    pipelines: list[Pipeline] = field(default_factory=list)
    #: The place of each `&&` and `||`.
    operators: list[int] = field(default_factory=list)
    #: The place of the `&` that ends it.
    background: int | None = None


def program_index(words: Sequence[str]) -> int:
    """Which word names the program, after `env` and its arguments."""
    if not re.fullmatch(r"(.*/)?env", str(words[0])):
        return 0
    at = 1
    while at < len(words) and re.match(r"-|[^=]+=", str(words[at])):
        at += 2 if words[at] in ("-u", "--unset", "-C", "--chdir") else 1
    return at


def script_index(words: Sequence[str]) -> int | None:
    """Which word is the script, if they run `sh -c` or `bash -c`."""
    at, has_script = program_index(words) + 1, False
    if at > len(words) or not SHELL.fullmatch(str(words[at - 1])):
        return None
    while at < len(words) and re.fullmatch(r"[-+][-a-zA-Z]+", option := str(words[at])):
        letters = "" if option.startswith("--") else option
        has_script |= "c" in letters
        at += 1 + letters.lower().count("o") + (option in ("--rcfile", "--init-file"))
    return at if has_script and at < len(words) else None


def lists_in(script: str) -> list[AndOrList]:
    """All of them, each after those inside it."""
    return _Reader(script, 0).whole()


class _Reader:
    def __init__(self, text: str, at: int) -> None:
        self.text, self.at = text, at
        self.found: list[AndOrList] = []
        self.here_documents: list[re.Pattern[str]] = []

    def whole(self) -> list[AndOrList]:
        self.statements()
        if self.at < len(self.text):
            raise ShellSyntaxError(self.at)
        return self.found

    def sees(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        self.at = next(_BLANKS.finditer(self.text, self.at)).end()
        return re.compile(pattern).match(self.text, self.at)

    def takes(self, pattern: str | re.Pattern[str]) -> str:
        found = self.sees(pattern)
        self.at = found.end() if found else self.at
        return found[0] if found else ""

    def expect(self, pattern: str) -> str:
        if not (taken := self.takes(pattern)):
            raise ShellSyntaxError(self.at)
        return taken

    def reserved(self) -> str:
        found = self.sees(_RESERVED)
        return found[0] if found else ""

    def line_breaks(self) -> None:
        while self.takes("\n"):
            for ending in self.here_documents:
                found = ending.search(self.text, self.at)
                self.at = found.end() if found else len(self.text)
            self.here_documents = []

    def statements(self) -> None:
        self.line_breaks()
        while not self.sees(r"\Z|\)|;;|;&") and self.reserved() not in _CLOSERS:
            found = AndOrList([self.pipeline()])
            while self.takes(r"&&|\|\|"):
                found.operators.append(self.at - 2)
                self.line_breaks()
                found.pipelines.append(self.pipeline())
            if self.takes(r";(?![;&])|&") == "&":
                found.background = self.at - 1
            self.found.append(found)
            self.line_breaks()

    def pipeline(self) -> Pipeline:
        self.sees("")
        start = self.at
        self.takes(r"!(?=\s)")
        self.takes(r"time(?=[ \t]+(?:[({]|for |while ))")
        stages = [self.command()]
        while self.takes(r"\|(?!\|)&?"):
            self.line_breaks()
            stages.append(self.command())
        return Pipeline(start, stages)

    def command(self) -> Command:
        self.sees("")
        start = self.at
        if self.takes(_FUNCTION):
            self.line_breaks()
            return Command(start, self.command().end, [])
        opener = self.reserved() or self.text[start : start + 2]
        words = [Span(start, start + len(opener))] if self.compound() else []
        is_compound, end = bool(words), self.at
        while True:
            if redirection := self.takes(_REDIRECTION) or self.takes("&>>?"):
                target = self.text[slice(*self.word())]
                if re.fullmatch(r"\d*<<-?", redirection):
                    mark, indent = re.escape(re.sub(r"""['"\\]""", "", target)), r"\t*" * redirection.endswith("-")
                    self.here_documents.append(re.compile(rf"^{indent}{mark}$\n?", re.MULTILINE))
            elif is_compound or self.sees(r"\Z|[\n;&|)]"):
                break
            else:
                words.append(self.word())
            end = self.at
        if end == start:
            raise ShellSyntaxError(start)
        return Command(start, end, words)

    def compound(self) -> bool:
        """Reads a compound command, if one starts here."""
        word = self.reserved()
        if self.sees(r"\(\("):
            self.parentheses()
        elif self.takes(r"\("):
            self.statements()
            self.expect(r"\)")
        elif word == "[[":
            while not self.takes(r"\]\]"):
                if not self.takes(r"[\n&|<>()]"):
                    self.word()
        elif word == "case":
            self.case()
        elif word in ("{", "if", "while", "until", "for", "select"):
            self.takes(_RESERVED)
            while word in ("for", "select") and not self.takes(";") and not self.sees(r"\n|do\s"):
                self.parentheses() if self.sees(r"\(\(") else self.word()
            while word not in ("}", "fi", "done"):
                self.statements()
                word = self.expect(r"then|elif|else|fi|done|do|\}")
        else:
            return False
        return True

    def case(self) -> None:
        self.takes("case")
        self.word()
        self.line_breaks()
        self.expect("in")
        self.line_breaks()
        while self.reserved() != "esac":
            self.takes(r"\(")
            self.word()
            while self.expect(r"[|)]") == "|":
                self.word()
            self.statements()
            self.takes(";;&?|;&")
            self.line_breaks()
        self.takes("esac")

    def word(self) -> Span:
        self.sees("")
        start = self.at
        while True:
            if plain := _PLAIN.match(self.text, self.at):
                self.at = plain.end()
            elif self.text.startswith(("<(", ">("), self.at):
                self.substitution()
            elif self.text.startswith("(", self.at) and self.at > start and self.text[self.at - 1] in "=@!+*?":
                self.parentheses()  # An array, or a pattern.
            elif not self.expansion():
                break
        if self.at == start:
            raise ShellSyntaxError(start)
        return Span(start, self.at)

    def expansion(self, is_quoted: bool = False) -> bool:
        """Reads what begins with `"`, a backquote or `$`, if that starts here."""
        ahead = self.text[self.at : self.at + 3]
        if ahead == "$((":
            self.at += 1
            self.parentheses()
        elif ahead.startswith("$("):
            self.substitution()
        elif ahead.startswith("${"):
            self.at += 2
            self.up_to("}", is_quoted)
        elif ahead.startswith('"'):
            self.at += 1
            self.up_to('"', is_quoted=True)
        elif ahead.startswith("`"):
            quoted = re.compile(r"`(?:\\.|[^`\\])*`", re.DOTALL).match(self.text, self.at)
            if not quoted:
                raise ShellSyntaxError(self.at)
            if "\\" not in quoted[0]:
                self.found += _Reader(self.text[: quoted.end() - 1], self.at + 1).whole()
            self.at = quoted.end()
        elif ahead.startswith("$"):
            self.at += 2 if ahead.startswith("$$") else 1
        else:
            return False
        return True

    def substitution(self) -> None:
        self.at += 2
        self.statements()
        self.expect(r"\)")

    def parentheses(self) -> None:
        self.at += 1
        self.up_to(")", is_quoted=False)

    def up_to(self, closer: str, is_quoted: bool) -> None:
        start = self.at
        while not self.text.startswith(closer, self.at):
            if self.at >= len(self.text):
                raise ShellSyntaxError(start)
            letter = self.text[self.at]
            if letter == "(" and closer == ")":
                self.parentheses()
            elif letter == "#" and closer == ")" and self.text[self.at - 1].isspace():  # A comment in an array.
                self.sees("")
            elif letter == "'" and not is_quoted:
                self.at = self.text.find("'", self.at + 1) + 1 or len(self.text)
            elif not self.expansion(is_quoted):
                self.at += 2 if letter == "\\" else 1
        self.at += 1
