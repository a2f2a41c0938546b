#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: cron_tfjob
short_description: Run a TensorFlow training job on a schedule
version_added: 1.0.0
description:
  - Takes every option of M(kubetrain.core.tfjob), and keeps a CronJob, or a KubeDL Cron on the operator backend.
  - Every edit is made in place. It keeps the history, applies to later runs, and leaves a run in progress alone.
  - Each run has its own E(KUBETRAIN_RUN_NAME). One TensorBoard serves all of them.
author: kubetrain.core maintainers (!UNKNOWN)
requirements:
  - cronsim
extends_documentation_fragment:
  - kubetrain.core._schedule
  - kubetrain.core._connection
  - kubetrain.core._job
  - kubetrain.core._namespace
  - kubetrain.core._job.pod
  - kubetrain.core._job.mounts
  - kubetrain.core._job.run
  - kubetrain.core._job.interruptions
  - kubetrain.core._job.queue
  - kubetrain.core._job.tensorboard
  - kubetrain.core._job.wait
  - kubetrain.core._job.gang
  - kubetrain.core._job.tensorflow
options:
  backend:
    description:
      - Falls back to E(KUBETRAIN_BACKEND), then V(auto), which is V(native) unless an option needs the operator,
        or the supervisor's account cannot be had.
      - A cron stays on the backend where it was made. To move it, delete it first.
    type: str
    choices: [auto, native, operator]
seealso:
  - module: kubetrain.core.tfjob
  - module: kubetrain.core.job_info
"""

EXAMPLES = r"""
- name: Train each night at two, Berlin time, one run at a time
  kubetrain.core.cron_tfjob:
    name: pets-nightly
    schedule: "0 2 * * *"
    time_zone: Europe/Berlin
    concurrency_policy: Forbid
    history_limit: 7
    image: registry.example/ml/pets:1.4
    command: python train.py --train-dir "/pets_data/runs/$KUBETRAIN_RUN_NAME"
    data: {pets-pvc: /pets_data}
    chief: {gpus: 1}
    ps: {replicas: 1}
    active_deadline_seconds: 21600

- name: Delete the schedule, its runs and their pods
  kubetrain.core.cron_tfjob:
    name: pets-nightly
    state: absent
"""

RETURN = r"""
action:
  description: V(none), V(created), V(patched), V(replaced) or V(deleted).
  returned: unless the task is refused
  type: str
job:
  description:
    - The cron, in the shape of RV(kubetrain.core.tfjob#module:job) with the fields below; null with O(state=absent).
    - Its C(gpus) are those of one run. Pods, logs and outputs are in its runs.
  returned: unless the task is refused, or its wait sees no run
  type: dict
  contains:
    phase:
      description:
        - V(Pending) between runs, V(Running) during one, or V(Suspended).
        - After O(end_time) it is V(Suspended) with the reason V(Ended).
      type: str
    schedule:
      description: The schedule, without a zone.
      type: str
    time_zone:
      description: The zone that applies; null where it is the operator's own.
      type: str
    concurrency_policy:
      description: V(Allow), V(Forbid) or V(Replace).
      type: str
    history_limit:
      description: How many finished runs are kept.
      type: int
    end_time:
      description: The end time in UTC, or null.
      type: str
    last_schedule_time:
      description: When the latest run was scheduled, or null.
      type: str
    next_runs:
      description:
        - The next five ticks before the end time, in UTC. Empty while suspended.
        - Null from M(kubetrain.core.job_info) where the schedule is invalid or C(cronsim) is not installed.
      type: list
      elements: str
    runs:
      description: The runs that exist, oldest first, each in the shape of RV(kubetrain.core.tfjob#module:job).
      type: list
      elements: dict
run:
  description: The run that was waited for, with its logs, in the shape of RV(kubetrain.core.tfjob#module:job).
  returned: after a wait that saw a run
  type: dict
"""

from ..module_utils._core.entry import run_module
from ..module_utils._jobs.operations.job import job_operation


def main() -> None:
    run_module(job_operation("cron_tfjob"))


if __name__ == "__main__":
    main()
