# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..module_utils._core.records import as_record
from ..module_utils._core.task import Params
from ..module_utils._jobs.model.options import POD_OPTIONS
from ..module_utils._jobs.model.sealing import credentials_blanked
from ..module_utils._jobs.runs.recipe import recipe_of
from ..module_utils._pods.settings import pod_settings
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
  basis:
    description: The data's digest, the mount path, the basic options, and the config files' paths and digests.
    type: list
    required: true
"""

EXAMPLES = r"""
noted: >-
  {{ step | kubetrain.core.dataset_digest(labels={}, label='prepared.kubetrain.io/data-prepare', is_unprepared=true,
  options={}, basis=['', '', [], [], []]) }}
"""

RETURN = r"""
_value:
  description: The C(digest), and the C(labels) that the claim lacks.
  type: dict
"""

_BASIC = ("image", "command", "args", "working_dir", "env")


def dataset_digest(
    result: Mapping[str, Any],
    *,
    labels: Mapping[str, str],
    label: str,
    is_unprepared: bool,
    options: Mapping[str, Any],
    basis: Sequence[Any],
) -> dict[str, Any]:
    """It is worked out when the step runs, and then read from the claim: no edit that runs nothing can alter it."""
    step, job = plain({"options": options, "basis": basis}), result.get("job") or {}
    # A label holds 63 characters.
    keys = [f"{part}.{label}" for part in ("digest-1", "digest-2", "recipe", "job")]
    first_half, second_half, noted_recipe, noted_job = (labels.get(key, "") for key in keys)
    digest, recipe = first_half + second_half or _sha256(step["basis"]), _of_recipe(**step)
    has_run = result.get("action") in ("created", "replaced", "resumed") or is_unprepared
    is_new_job = has_run or noted_job not in ("", job.get("uid"))
    if is_new_job and recipe[:32] != noted_recipe:
        digest = recipe
    is_noted = is_new_job or not (noted_job or result.get("failed"))
    wanted = dict(zip(keys, (digest[:32], digest[32:], recipe[:32], job.get("uid")), strict=True)) if is_noted else {}
    # Until a first run has succeeded, the next one is a first too.
    if has_run and (job.get("phase") == "Succeeded" or not is_unprepared):
        wanted[label] = "true"
    return {"digest": f"sha256:{digest}", "labels": dict(wanted.items() - labels.items())}


def _of_recipe(options: Params, basis: list[Any]) -> str:
    """That of the basis alone where it says all, so that preparing the same again trains nothing."""
    given = {name: value for name, value in options.items() if not str(value).startswith("__omit_place_holder__")}
    others = {name: given[name] for name in POD_OPTIONS if name in given and name not in _BASIC}
    pod = pod_settings(ArgumentSpecValidator(POD_OPTIONS).validate(others).validated_parameters, {}, "worker")
    further = [recipe_of({"roles": {"step": as_record(pod)}})["roles"]["step"], given.get("secrets") or {}]
    basic = {name: given.get(name) for name in (*_BASIC, "run_key")}
    if credentials_blanked(basic) == basic and not any(further):
        return _sha256(basis)
    data, mount_path, _basic, *files = basis
    return _sha256([data, mount_path, credentials_blanked(basic), *files, *further])


def _sha256(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"dataset_digest": dataset_digest}
