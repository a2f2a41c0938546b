# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""`definition` and `src`: finds the job in what the user brought, and lays the task's options over it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..._errors import InputError, KubetrainError
from ..._kube.resources import Object, dig, without_empty
from ..._secrets import secrets_in
from ..._task import Params, Task
from ..._text import decode
from ..._yaml import MAX_BYTES, read_documents
from ..backend import Warn
from ..mount_settings import read_file
from .fields import Fields
from .intent import ROLES
from .manifest_reader import read_manifest
from .polyaxon_reader import read_polyaxon


def with_definition(task: Task) -> Params:
    """The task's options, with those of its definition wherever the task gives none."""
    params = task.params
    source = "src" if params.get("src") else "definition"
    if not params.get(source):
        return params
    documents = _documents(params, source)
    for secret in secrets_in(documents):
        task.hide(secret)
    document = _the_job(documents, source, (params.get("name") or "").strip(), task.warn)
    read = read_manifest if _is_manifest(document) else read_polyaxon
    brought = read(document, source, task.warn)
    merged = {**params, **without_empty(brought), **without_empty(params)}
    for option in ("labels", "annotations", "scheduling_policy"):
        merged[option] = {**(brought.get(option) or {}), **without_empty(params.get(option) or {})}
    for role in ROLES.keys() & brought.keys():
        overridden = {"restart_policy": None} if params.get("restart_policy") else {}
        merged[role] = {**brought[role], **overridden, **_given(params.get(role) or {})}
    return merged


def _given(options: Params) -> Params:
    return {key: value for key, value in options.items() if value not in (None, "")}


def definition_secrets(args: Params) -> Iterator[str]:
    """Secrets in a definition that is given as text, which the task's arguments would show."""
    if isinstance(args.get("definition"), str):
        with suppress(KubetrainError):
            yield from secrets_in(read_documents(args["definition"], "definition"))


def _documents(params: Params, source: str) -> list[Any]:
    given = params[source]
    if source == "src":
        try:
            given = decode(read_file(given, source, MAX_BYTES))
        except UnicodeDecodeError:
            raise InputError(f"src: {given} is not UTF-8 text. Save it as UTF-8.") from None
    documents = []
    for document in read_documents(given if isinstance(given, str) else json.dumps(given, ensure_ascii=False), source):
        items = dig(document, "items") if str(dig(document, "kind")).endswith("List") else document
        documents += items if isinstance(items, list) else [items]
    return [document for document in documents if document is not None]


def _field(document: Any, name: str) -> Any:
    return Fields(document, "definition").take(name) if isinstance(document, dict) else None


def _kind(document: Any) -> str:
    return str(_field(document, "kind") or "").strip()


def _is_manifest(document: Object) -> bool:
    return any(_field(document, name) for name in ("apiVersion", "spec"))


def _the_job(documents: list[Any], source: str, name: str, warn: Warn) -> Object:
    jobs = [
        item for item in documents if _kind(item).lower() == "tfjob" or _field(item, "run") or _field(item, "component")
    ]
    if not jobs:
        found = ", ".join(_kind(item) or "something without a kind" for item in documents[:10]) or "nothing"
        hint = (
            " To read a file, use src."
            if source == "definition" and documents and isinstance(documents[0], str)
            else ""
        )
        raise InputError(f"{source} holds no TFJob and no Polyaxon run; it holds {found}.{hint}")
    if len(jobs) > 1:
        names = [str(dig(job, "metadata", "name") or job.get("name")) for job in jobs]
        if names.count(name) != 1:
            raise InputError(f"{source} holds {len(jobs)} jobs ({', '.join(names[:10])}). Choose one with name.")
        jobs = [jobs[names.index(name)]]
    others = [
        f"{_kind(item) or 'document'} {dig(item, 'metadata', 'name') or ''}".strip()
        for item in documents
        if item is not jobs[0]
    ]
    if others:
        warn(f"{source} also holds {', '.join(others[:10])}, which this task does not apply.")
    job: Object = jobs[0]
    return job
