# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How a secret is masked in a log and in a job's outputs. The runner uses it, so it needs only Python 3.6."""

from contextlib import suppress

MASK = b"********"
#: A shorter value could be any word or number, and masking it would garble the rest.
SHORTEST_SECRET = 6
#: A word or a number, as people put them in names.
WORD = r"(?:[A-Za-z][a-z]*(?:\d{1,4}[a-z]?)?|\d{1,8})"
_PLAIN = bytes(range(32, 127)).translate(None, b'"\\')


def secret_forms(values: "list[bytes]", shortest: int = SHORTEST_SECRET) -> "list[bytes]":
    """Each value, each of its lines, and the value as JSON quotes it; the longest first."""
    forms = set()
    for value in (value for value in values if len(value.strip()) >= shortest):
        lines = map(bytes.strip, value.replace(b"\\n", b"\n").splitlines())
        forms |= {value.strip(), *(line for line in lines if len(line) >= SHORTEST_SECRET)}
        if value.strip().translate(None, _PLAIN):
            with suppress(ImportError, UnicodeError):
                import json

                forms |= {json.dumps(form.decode())[1:-1].encode() for form in (value, value.strip())}
    return sorted(forms, key=lambda form: (-len(form), form))


def masked(data: bytes, forms: "list[bytes]") -> bytes:
    for form in forms:
        data = data.replace(form, MASK)
    return data


def masked_outputs(text: bytes, forms: "list[bytes]") -> bytes:
    """A playbook goes on to use them, so a word stays where it is part of a name, a path or a number."""
    for form in filter(text.__contains__, forms):
        import re

        parts = re.split(rb"[./:~_-]", form)
        is_word = all(re.fullmatch(rb"(?!.{16})(?:%s|\d*)" % WORD.encode(), part) for part in parts)
        pattern = rb"(?:(?<![\w/-])(?<!\d\.)|(?<=\\[nrt]))%s(?![\w/-]|\.\w)" if is_word else b"%s"
        text = re.sub(pattern % re.escape(form), MASK, text)
        if form.isdigit() and text.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")):
            # In place of a number, the mask must be a string.
            text = re.sub(rb'"(?:\\.|[^"\\])*"|(\*{8})', lambda found: b'"%s"' % MASK if found[1] else found[0], text)
    return text
