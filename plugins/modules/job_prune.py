# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: job_prune
short_description: Remove finished jobs, their run records and their folders
version_added: 1.1.0
description:
  - Removes the finished runs that are neither among the last O(keep_last) of their name nor younger than O(older_than).
    The task of a run that was removed trains again.
  - It spares unfinished and interrupted jobs, schedules, others' jobs, the newest success of each name, the runs that
    tasks have gone back to, and any run that a M(kubetrain.core.model_server) serves or served last.
author: kubetrain.core maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubetrain.core._connection
  - kubetrain.core._loader.pod
attributes:
  check_mode:
    description: Can predict the change without making it.
    support: full
    details: It starts no pod, so it follows no links and finds no folders of lost ticks.
  diff_mode:
    description: Shows what changes.
    support: full
options:
  namespace:
    description: Falls back to the namespace of the kubeconfig context, then V(default).
    type: str
  names:
    description:
      - The names of jobs or schedules. An empty list selects nothing.
      - This or O(label_selectors) is required.
    type: list
    elements: str
    aliases: [name]
  label_selectors:
    description: Only runs whose jobs match all of these selectors, such as V(kubetrain.io/sweep=reviews).
    type: list
    elements: str
  kind:
    description: Only runs of this module.
    type: str
    choices: [tfjob, etjob, cron_tfjob, batch_job, torchjob, cron_torchjob]
  keep_last:
    description:
      - How many finished runs of each name stay, failed ones included. Each point of a sweep has its own name.
      - Only V(0) lets the newest success go.
    type: int
    default: 1
  older_than:
    description: Only runs that ended at least this long ago, such as V(90m), V(12h), V(14d) or V(2w).
    type: raw
  delete_outputs:
    description:
      - Whether each run's folder on its output claim goes too. Links are removed, never followed.
      - A run whose folder a pod or an unfinished job mounts is then spared, with a warning. So is one that a schedule
        or a kept run refers to.
      - Without it the record stays out of sight, so that a later task with it can reach the folder.
    type: bool
    default: false
seealso:
  - module: kubetrain.core.job_info
"""

EXAMPLES = r"""
- name: Keep the last five runs, and all of the last two weeks
  kubetrain.core.job_prune:
    names: [reviews]
    keep_last: 5
    older_than: 14d
    delete_outputs: true
"""

RETURN = r"""
removed:
  description:
    - One entry for each run, newest first, with its C(name), C(namespace), C(kind), C(run_name), C(phase),
      C(completion_time), C(gpu_hours) and C(output).
  returned: unless the options are refused
  type: list
  elements: dict
spared:
  description: The runs that would have gone but are still needed, in the same shape and with the C(reason).
  returned: unless the options are refused
  type: list
  elements: dict
"""

from ..module_utils._core.entry import run_module
from ..module_utils._pruning.job_prune import OPERATION


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
