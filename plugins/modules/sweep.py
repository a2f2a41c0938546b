# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: sweep
short_description: Train one job for each point of a grid, and pick the best
version_added: 1.1.0
description:
  - Each point is a job of its own, named after the sweep and the point's values, with the label C(kubetrain.io/sweep).
  - Safe to run again. A new point trains alone, and the next run carries on the sweep of a playbook that was killed.
  - A point that fails or diverges gives a warning. The task fails if no point counts, or if one can never start.
author: kubetrain.core maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubetrain.core._connection
  - kubetrain.core._namespace
  - kubetrain.core._job.wait
attributes:
  check_mode:
    description: Can predict the change without making it.
    support: full
    details: It previews every point that a real run would start, and does not wait.
  diff_mode:
    description: Shows what changes.
    support: full
options:
  name:
    description: Name of the sweep, 9 characters shorter than its kind of job allows.
    type: str
    required: true
  namespace:
    description: Falls back to the namespace of the kubeconfig context, then V(default).
    type: str
  state:
    description:
      - V(suspended) makes every point, suspended, and stops those that run. V(absent) deletes the jobs of all points,
        dropped ones too, and keeps their run records.
      - Both need only the name of a sweep that exists.
    type: str
    choices: [present, suspended, absent]
    default: present
  kind:
    description: The module of the jobs, V(tfjob), V(torchjob), V(etjob) or V(batch_job). Required with O(job).
    type: str
  job:
    description:
      - That module's options, without those that the sweep has itself. Its module defaults do not apply.
      - A point's values join C(env), and win over it.
    type: dict
  grid:
    description:
      - Lists of values by variable name. Each combination is a point, at most 1,000 in all.
      - V(null) in a list gives an empty variable. Text that lists several values is refused.
    type: dict
  points:
    description: Instead of O(grid), at most 1,000 dictionaries from variable name to value, each of at most 100.
    type: list
    elements: raw
  metric:
    description: The key in each job's C(outputs) that decides. Dots lead into nested dictionaries.
    type: str
  goal:
    description: V(min) or V(max). Required with O(metric).
    type: str
  max_parallel:
    description:
      - The most jobs that are unfinished at a time; no limit unless set.
      - The task starts the others as places come free, so it needs O(wait=true) or further runs.
    type: int
seealso:
  - module: kubetrain.core.model_server
  - module: kubetrain.core.job_prune
"""

EXAMPLES = r"""
- name: Try twelve settings, three at a time
  kubetrain.core.sweep:
    name: reviews
    kind: torchjob
    job:
      image: registry.example/ml/reviews:1.4
      command: torchrun train.py --rate "$RATE" --batch "$BATCH"
      gpus: 1
      output: {claim: runs}
    grid:
      RATE: [0.0001, 0.0003, 0.001, 0.003]
      BATCH: [16, 32, 64]
    metric: loss
    goal: min
    max_parallel: 3
    wait: true
  register: search
"""

RETURN = r"""
points:
  description: In the order given.
  returned: unless the options are refused
  type: list
  elements: dict
  contains:
    parameters:
      description: The point's values as they were given, but for credentials.
      type: dict
    action:
      description: What the task did to its job, as for M(kubetrain.core.tfjob).
      type: str
    job:
      description:
        - Its job, in the shape of RV(kubetrain.core.tfjob#module:job).
        - One that waits for its turn has the phase V(Pending) and the reason V(NotStarted).
      type: dict
best:
  description: The best so far of the points that succeeded with a finite O(metric), the first in a tie; or null.
  returned: unless the options are refused
  type: dict
finished:
  description: Whether every point has ended.
  returned: unless the options are refused
  type: bool
dropped:
  description: The names of the sweep's jobs whose points it no longer has. They are left as they are.
  returned: unless the options are refused
  type: list
  elements: str
"""

from ..module_utils._core.entry import run_module
from ..module_utils._jobs.operations.sweep import OPERATION


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
