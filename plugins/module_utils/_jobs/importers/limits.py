# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Refuses at once a definition that no cluster would store, before the slower work of comparing and rendering it."""

from __future__ import annotations

from typing import Any

from ..._core.errors import InputError
from ..._core.secrets import secrets_in
from ..._kube.resources import Object
from ..model.sealing import LONGEST_RECORDED
from .fields import entries_in

MAX_JOB_VALUES = 20_000
#: Short texts are recorded whole, and all of an object's annotations share 256 KiB.
MAX_RECORDED_CHARACTERS = 300_000
MAX_CONTAINERS = 50
_CONTAINER_LISTS = ("containers", "initContainers", "sidecars", "init")
#: Each is looked for in every value, line by line.
MAX_SECRETS = 100
MAX_SECRET_LINES = 300


def check_job_size(job: Object, source: str) -> None:
    recorded = 0
    for count, (path, field, value) in enumerate(entries_in({**job, "status": None}), 1):
        recorded += len(value) if isinstance(value, str) and len(value) <= LONGEST_RECORDED else 0
        if count > MAX_JOB_VALUES or recorded > MAX_RECORDED_CHARACTERS:
            raise InputError(
                f"{source}: the job has more than the limit of {MAX_JOB_VALUES:,} values, or"
                f" {MAX_RECORDED_CHARACTERS:,} characters in short ones. Move long lists to config_files."
            )
        if field in _CONTAINER_LISTS and isinstance(value, list) and len(value) > MAX_CONTAINERS:
            raise InputError(f"{source}.{'.'.join(path)} has more than the limit of {MAX_CONTAINERS} entries.")


def check_secrets(documents: list[Any], source: str) -> None:
    secrets = set(secrets_in(documents))
    lines = sum(1 + sum(map(secret.count, ("\n", "\r", "\\n"))) for secret in secrets)
    if len(secrets) > MAX_SECRETS or lines > MAX_SECRET_LINES:
        raise InputError(
            f"{source} holds more than the limit of {MAX_SECRETS} secrets, or {MAX_SECRET_LINES} lines of them. Put"
            " them in a Secret, and use secrets or secret_env."
        )
