# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Warnings about a job that is valid but is likely to disappoint."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._kube.client import Client, ignoring
from ..._kube.resources import CLAIM, SECRET, Resource
from ..model.intent import Intent
from ..model.tensorboard import logs_are_shared
from .fitting import Fitting


def advice(intent: Intent[Any]) -> Iterator[str]:
    if intent.live.tensorboard and not logs_are_shared(intent.live.tensorboard, intent):
        yield (
            f"TensorBoard will be empty: log_dir {intent.live.tensorboard.log_dir} is on no volume that it can"
            " share. Put log_dir under a path of data."
        )


def advice_on_claims(intent: Intent[Any], fitting: Fitting) -> Iterator[str]:
    for name, claim in sorted(fitting.claims.items()):
        if claim is None:
            yield _missing(intent, CLAIM, name)
        elif fitting.sharers[name] > 1:
            yield (
                f"Claim {name} is {claim['spec']['accessModes'][0]} and {fitting.sharers[name]} pods of {intent.name}"
                " mount it: they prefer one node, and start only where they can share it. Use a ReadWriteMany claim to"
                " spread them."
            )


def advice_on_secrets(client: Client, intent: Intent[Any]) -> Iterator[str]:
    variables = [source.secret for role in intent.roles.values() for source in role.pod.secret_env.values()]
    for name in sorted({*intent.mounts.secrets.values(), *variables}):
        with ignoring(403):
            if not client.exists(SECRET, intent.namespace, name):
                yield _missing(intent, SECRET, name)


def _missing(intent: Intent[Any], resource: Resource, name: str) -> str:
    """No refusal: a later task may create it, and the pods will wait for it."""
    return f"{resource.kind} {name} does not exist, so the pods of {intent.name} cannot start until it does."
