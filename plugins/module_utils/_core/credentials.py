# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tells from a setting's name and value whether it is a credential, and how sure that is.

Hiding a harmless value costs little, so `LIKELY` is enough for that. Overlooking a changed hyperparameter returns the
wrong model, so only what is `SURE` is left out of a recipe.
"""

from __future__ import annotations

import re
from enum import IntEnum
from functools import lru_cache

from .._programs.common.masking import SHORTEST_SECRET


class Certainty(IntEnum):
    NO = 0
    LIKELY = 1
    SURE = 2


MASK = "********"
LONGEST_NAME = 64

# Names are matched in the form `_hf_token`.
_SERVICES = "hf|huggingface|hugging_face|wandb|comet|neptune|clearml|kaggle|ngc|openai|anthropic|roboflow"
#: Their `key` may be that of an object or a row.
_STORES = (
    "aws|s3|minio|gcp|gcs|google|azure|git|github|gh|gitlab|mlflow|databricks|dagshub|docker|registry|pypi|slack|vault"
    "|jupyter|db|database|pg|postgres|mysql|redis|mongo|smtp|ftp|proxy"
)
_SURE_NAME = re.compile(
    r"_(?:(?:pg|db)?pass(?:word|wd|phrase)|(?:pg|db)pass"
    r"|(?:api|access|private|(?:storage|service)_?account|secret|ssh|deploy|license)_?key|access_key_id"
    r"|(?:api|access|auth|oauth|bearer|refresh|session|security|sas|hub)_?token|(?:api|app|client)_secret"
    rf"|(?:{_SERVICES})_(?:key|auth)"
    rf"|(?:{_SERVICES}|{_STORES})(?:_tracking|_read|_write|_user|_bot)?_(?:token|secret|pass|pwd|pat|credentials?))$"
)
_SUSPECT_NAME = re.compile(r"_(?:pg|db)?(token|secret|pass|pwd|credentials?|auth|(?:signing|encryption)_?key|key)$")
#: A tokenizer's tokens, a pass over the data, the name of a Kubernetes Secret, and the keys of data.
_HARMLESS_NAME = re.compile(
    r"_(?:(?:eos|bos|pad|unk|sep|cls|mask|stop|start|end|per|max)_?token"
    r"|(?:first|second|third|last|final|single|multi|one|two|forward|backward|per|low|high|band)_pass"
    r"|(?:image)?pull_?secret"
    r"|(?:public|sort|cache|run|data|dataset|model|object|s3|split|shard|partition|primary|group|rng|prng)_key)$"
)
#: Part of a prompt, unless its value is random.
_PROMPT_NAME = re.compile(r"_(?:placeholder|initializer|instance|class|trigger|subject|concept|modifier|special)_")
_PROMPT_WORD = re.compile(r"[\w *-]+")
#: A switch, a place in the data, or a secret that shapes the model or its files.
_NEVER_SURE_NAME = re.compile(
    r"^_(?:use|no|with|load|ask|has|enable|disable|require|skip)_|_(?:resume|page|next|continuation|cache|version)_token$"
    r"|_(?:watermark|wm|canary|seed|salt|hash|signing|encryption|target)(?:ing)?(?:_|key)"
)
_NO_VALUE = re.compile(rf"true|false|yes|no|on|off|none|null|[01]|{re.escape(MASK)}", re.I)
#: A key in base64 can start with a slash too.
_PATH = re.compile(r"(?!(?=.*[A-Z])/[A-Za-z0-9+/=]{31,}$)(?:~|\.\.?)?/.*")
_MARKED_TOKEN = re.compile(r"[<\[].*[>\]]")
#: Such as `sks dog`, which is too short and plain to guard anything.
_SHORT_WORDS = re.compile(r"(?!.*(?:secret|token|pass))(?:[^\W\d]|[ -]){1,10}", re.I)
_UNBROKEN = re.compile(r"[A-Za-z0-9+]{16,}")
_BASE64 = re.compile(r"(?=(?:[^A-Z]*[A-Z]){6})[A-Za-z0-9+/]{32,}={0,2}")
_SWITCH = re.compile(r"[a-z](?=[A-Z])|[A-Za-z](?=\d)|\d(?=[A-Za-z])")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)


def certainty(name: str, value: str) -> Certainty:
    """Of a variable, a flag or a field. A path is where a credential is, and so is none itself."""
    by_name, noun, words = _read_name(name[-LONGEST_NAME:])
    is_token = words.endswith("token")
    if not by_name or _NO_VALUE.fullmatch(value) or is_path(value) or (is_token and _MARKED_TOKEN.fullmatch(value)):
        return Certainty.NO
    if by_name is Certainty.SURE:
        return by_name
    if is_random(value):
        is_sure = not (noun == "key" or may_be_an_id(value) or _shapes_the_model(words))
        return Certainty.SURE if is_sure else Certainty.LIKELY
    is_word = (_PROMPT_NAME.search(words) and _PROMPT_WORD.fullmatch(value)) or _SHORT_WORDS.fullmatch(value)
    is_setting = noun == "key" or (noun in ("token", "auth") and is_word)
    return Certainty.NO if is_setting or len(value) < SHORTEST_SECRET else Certainty.LIKELY


def certainty_of_name(name: str) -> Certainty:
    """Where the value cannot be seen."""
    return _read_name(name[-LONGEST_NAME:])[0]


def is_credential_in_secret(name: str) -> bool:
    """Of a variable that is taken from a Secret, a name like a credential's is enough. A key may be data."""
    by_name, noun, words = _read_name(name[-LONGEST_NAME:])
    return bool(by_name) and noun != "key" and not _shapes_the_model(words)


def _shapes_the_model(words: str) -> bool:
    return bool(_NEVER_SURE_NAME.search(words) or _PROMPT_NAME.search(words))


def may_be_an_id(value: str) -> bool:
    """Data sets name their parts by digests and UUIDs, which are as random as a credential."""
    return bool(_UUID.fullmatch(value) or re.fullmatch(r"[0-9a-fA-F]+", value))


def is_path(value: str) -> bool:
    return bool(_PATH.fullmatch(value))


def is_random(text: str) -> bool:
    """Whether a machine made part of it up."""
    runs = _UNBROKEN.findall(text.replace("/", "") if _BASE64.fullmatch(text) else text)
    return any(len(run) >= 30 or len(_SWITCH.findall(run)) >= 4 for run in runs) or bool(_UUID.search(text))


@lru_cache(maxsize=1024)
def _read_name(name: str) -> tuple[Certainty, str, str]:
    """What the name alone says, the noun that makes it suspect, and its words."""
    words = "_" + re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).lower().lstrip("_")
    sure, suspect = _SURE_NAME.search(words), _SUSPECT_NAME.search(words)
    if _HARMLESS_NAME.search(words) or not (sure or suspect):
        return Certainty.NO, "", words
    if sure:
        return Certainty.LIKELY if _NEVER_SURE_NAME.search(words) else Certainty.SURE, "secret", words
    return Certainty.LIKELY, suspect[1] if suspect else "", words
