# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._core.errors import KubetrainError

DOCUMENTATION = r"""
name: gpu_check
short_description: Describe a job that tries a GPU as a training job would
version_added: 1.1.0
description:
  - Internal to the C(train_*) playbooks.
author: kubetrain.core maintainers (!UNKNOWN)
positional: program, advice
options:
  _input:
    description: The options of M(kubetrain.core.tfjob) or M(kubetrain.core.etjob).
    type: dict
    required: true
  program:
    description: The Python source to run.
    type: str
    required: true
  advice:
    description: The program's argument.
    type: str
    required: true
"""

EXAMPLES = r"""
check: "{{ job | kubetrain.core.gpu_check(lookup('file', 'check_gpu.py'), 'Use another image.') }}"
"""

RETURN = r"""
_value:
  description: Options of M(kubetrain.core.batch_job). Empty if the job asks for no GPU.
  type: dict
"""


def check_options(job: Mapping[str, Any], program: str, advice: str) -> dict[str, Any]:
    # Ansible loads every filter of a collection to find one, and this import brings the Kubernetes client.
    from ..plugin_utils._gpu_check import gpu_check

    try:
        return gpu_check(dict(job), program, advice)
    except KubetrainError as error:
        raise AnsibleFilterError(str(error)) from None


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"gpu_check": check_options}
