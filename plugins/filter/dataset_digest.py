# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any

from ..module_utils._core.secrets import secrets_in
from ..plugin_utils._in_process import plain

DOCUMENTATION = r"""
name: dataset_digest
short_description: Give the digest of a prepare step, and the labels that keep it
version_added: 2.0.0
description:
  - Internal to the P(kubetrain.core.dataset#role) role.
author: kubetrain.core maintainers (!UNKNOWN)
options:
  _input:
    description: The result of the step's task.
    type: dict
    required: true
  labels:
    description: Those of the claim.
    type: dict
    required: true
  label:
    description: The one that notes that this step has run.
    type: str
    required: true
  is_unprepared:
    description: Whether the claim's labels show that it never has.
    type: bool
    required: true
  options:
    description: The step's options.
    type: dict
    required: true
  by_options:
    description: Their SHA-256, which is the digest of a run that the label notes as V(true), or not at all.
    type: str
    required: true
  check_mode:
    description: Whether the step was only tried.
    type: bool
    required: true
"""

EXAMPLES = r"""
noted: >-
  {{ step | kubetrain.core.dataset_digest(labels={}, label='prepared.kubetrain.io/data-prepare', is_unprepared=true,
  options={}, by_options='', check_mode=false) }}
"""

RETURN = r"""
_value:
  description: The C(digest), and the C(labels) that the claim lacks.
  type: dict
"""

#: The label's value once the digest is that of the step's job. With any other, a new digest would train again.
_BY_JOB = "by-job"


def dataset_digest(
    result: Mapping[str, Any],
    *,
    labels: Mapping[str, str],
    label: str,
    is_unprepared: bool,
    options: Mapping[str, Any],
    by_options: str,
    check_mode: bool,
) -> dict[str, Any]:
    job, has_run = result.get("job") or {}, result.get("action") in ("created", "replaced", "resumed")
    if has_run or is_unprepared or labels.get(label) == _BY_JOB:
        run = "a run to come" if check_mode and has_run else str(job.get("uid"))
        digest = hashlib.sha256(run.encode()).hexdigest()
        # Until a first run has succeeded, the next one is a first too.
        wanted = {label: _BY_JOB} if not is_unprepared or job.get("phase") == "Succeeded" else {}
    else:
        # A new credential alters the options but runs nothing, so the digest is kept. A label holds 63 characters.
        halves = (f"digest-1.{label}", f"digest-2.{label}")
        digest = "".join(labels.get(half, "") for half in halves) or by_options
        is_at_risk = not result.get("failed") and any(secrets_in(plain(options)))
        wanted = dict(zip(halves, (digest[:32], digest[32:]), strict=True)) if is_at_risk else {}
    return {"digest": f"sha256:{digest}", "labels": dict(wanted.items() - labels.items())}


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"dataset_digest": dataset_digest}
