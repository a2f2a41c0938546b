# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads users' YAML as they save and paste it, or says what is wrong with it, and writes YAML for them."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from ansible.module_utils.basic import missing_required_lib

from .errors import InputError, KubetrainError
from .yaml_values import MAX_BYTES, MAX_DEPTH, ODD_SPACES, OddSpaceError, ValueBuilder, resolved

try:
    import yaml

    HAS_YAML = True
except ImportError:
    HAS_YAML = False

#: Files that were joined keep their marks.
_BYTE_ORDER_MARKS = re.compile("(?m)^(--- ?)?\ufeff+")
_OPENING_FENCE = re.compile(r"(?:```|~~~)[\w ]*")
#: What a line that the parser stumbles on may hold, and what to do about it.
_CAUSES = (
    (r"^ *(?:```|~~~)", "Line {} is a Markdown fence. Keep only what is between the fences."),
    (r"^(?:<{7}|={7}|>{7})", "Line {} marks a merge conflict. Resolve it."),
    (r"^ *\t", "Line {} is indented with a tab. Use spaces."),
    (r"\{[{%]", "Line {} looks like a template that was not filled in. Fill it in first."),
)


def read_documents(text: str, source: str) -> list[Any]:
    """The documents of a YAML or JSON text, as plain data with text keys. Empty documents are left out."""
    return [document for document in map(resolved, read_spelled(text, source)) if document is not None]


def read_spelled(text: str, source: str) -> list[Any]:
    """The documents, with a `Spelled` for each word such as `010` or `no`. What aliases repeat is shared."""
    if not HAS_YAML:
        raise KubetrainError(missing_required_lib("PyYAML"))
    if len(text) > MAX_BYTES:
        raise InputError(f"{source} is larger than the limit of {MAX_BYTES:,} bytes.")
    text = _unfenced(_BYTE_ORDER_MARKS.sub(r"\1", text) if "\ufeff" in text else text)
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON may be indented with tabs, and holds no others.
    if re.search("(?:^|[\r\n\x85\u2028\u2029])%TAG", text):  # The parser would expand these without limit.
        raise InputError(f"{source} has a %TAG directive, which is not supported. Remove it.")
    try:
        if re.search(f"[{ODD_SPACES}]", text):
            # They are the author's own while they stay inside values. Otherwise a web page or an editor put them in.
            with suppress(OddSpaceError, yaml.YAMLError):
                return _parse(text, source)
            text = re.sub(f"[{ODD_SPACES}]", " ", text)
        return _parse(text, source)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source} {_what_is_wrong(error, text)}") from None


def _parse(text: str, source: str) -> list[Any]:
    return ValueBuilder(source).documents(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def _unfenced(text: str) -> str:
    """A Markdown code block without its fences, and with its lines where they were."""
    body = text.lstrip()
    opening = _OPENING_FENCE.match(body)
    if not opening:
        return text
    return text[: len(text) - len(body)] + body[opening.end() :].rstrip().removesuffix(opening[0][:3])


def _what_is_wrong(error: Exception, text: str) -> str:
    """The parser's own message quotes the line, which may hold a secret."""
    if "nesting depth" in str(error):  # The parser looks ahead, and may reach its own limit first.
        return f"is nested more than {MAX_DEPTH} levels deep."
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        odd = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line, code = (text.count("\n", 0, odd.start()) + 1, ord(odd[0])) if odd else (1, 0)
        return f"is not plain text: line {line} has the character U+{code:04X}. Remove it, or save the file as UTF-8."
    first = max(mark.line - 2, 0)  # The parser may notice only a little later.
    near = list(enumerate(text.split("\n", mark.line + 1)[first : mark.line + 1], first + 1))
    causes = (cause.format(number) for sign, cause in _CAUSES for number, line in near if re.search(sign, line))
    advice = next(causes, "Check its indentation and quotes.")
    return f"is not valid YAML at line {mark.line + 1}, column {mark.column + 1}: {vars(error)['problem']}. {advice}"


def as_yaml(value: Any) -> str:
    """YAML for people to read: scripts keep their lines, and nothing is abbreviated to an alias."""

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    def text(dumper: Any, data: str) -> Any:
        return dumper.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)

    Dumper.add_representer(str, text)
    return str(yaml.dump(value, Dumper=Dumper, allow_unicode=True, width=1000))
