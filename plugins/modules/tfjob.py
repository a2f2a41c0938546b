#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: tfjob
short_description: Run a TensorFlow training job on Kubernetes, once
version_added: 1.0.0
description:
  - Runs chief, workers, parameter servers and evaluators with their C(TF_CONFIG), with or without a TFJob operator.
  - Safe to run again. A job that exists with the same options is left as it is, and a running one is stopped only with
    O(replace=always) or by O(state).
  - Pods get E(KUBETRAIN_RUN_NAME), which is unique to a run and stable across restarts. The main container is named
    C(tensorflow).
author: kubetrain.core maintainers (!UNKNOWN)
extends_documentation_fragment:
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
    choices: [auto, native, operator, jobset]
seealso:
  - module: kubetrain.core.job_info
"""

EXAMPLES = r"""
- name: Train with a chief, two GPU workers and a parameter server
  kubetrain.core.tfjob:
    name: pets
    image: registry.example/ml/pets:1.4
    run_key: data-2026-12
    command: [python, train.py, --train-dir, /pets_data/train]
    data: {pets-pvc: /pets_data}
    chief: {replicas: 1}
    worker: {replicas: 2, gpus: 1}
    ps: {replicas: 1}
    tensorboard: true
    wait: true

- name: Run an existing manifest with a newer image
  kubetrain.core.tfjob:
    src: mnist-tfjob.yml
    image: registry.example/ml/mnist:2

- name: Delete a job and its pods
  kubetrain.core.tfjob:
    name: pets
    state: absent
"""

RETURN = r"""
action:
  description: V(none), V(created), V(patched), V(replaced), V(resumed) or V(deleted).
  returned: unless the task is refused
  type: str
job:
  description: The job; null with O(state=absent).
  returned: unless the task is refused
  type: dict
  contains:
    name:
      description: The job's name.
      type: str
    namespace:
      description: Its namespace.
      type: str
    kind:
      description: The name of its module, such as V(tfjob).
      type: str
    backend:
      description: V(native), V(operator) or V(jobset).
      type: str
    supervised:
      description: Whether a supervisor resumes it by itself. Null for a run that only a record of release 1.1 tells of.
      type: bool
    uid:
      description: New whenever a task makes the job, also to resume it. Empty for one that check mode would make.
      type: str
    run_name:
      description: What the pods get as E(KUBETRAIN_RUN_NAME).
      type: str
    labels:
      description: The job's labels.
      type: dict
    phase:
      description: V(Pending), V(Running), V(Suspended), V(Succeeded) or V(Failed).
      type: str
    reason:
      description: One word for what is wrong or awaited, such as V(OOMKilled), V(Unschedulable) or V(Queued).
      type: str
    message:
      description: The cause and the next step.
      type: str
    creation_time:
      description: When the job was created.
      type: str
    start_time:
      description: When it started or was last resumed.
      type: str
    completion_time:
      description: When it ended.
      type: str
    gpus:
      description: GPUs that its pods ask for in all.
      type: int
    gpu_hours:
      description: How long its pods have run, times their GPUs, over all attempts.
      type: float
    attempts:
      description:
        - The run's last 100 attempts, each with C(number), C(start_time), C(end_time), C(cause), C(pod) and C(node).
        - C(cause) is V(Evicted), V(Preempted), V(Deleted), V(NodeLost), V(Crashed), V(Suspended), V(Blocked) for a
          pod that could not start, V(Mismatched) for one that got another image or commit than the run's, V(Unknown)
          where nothing saw the pod go, or null.
      type: list
      elements: dict
    sources:
      description: What the run trains with. It outlives the pods, and with O(output) the job.
      type: dict
      contains:
        image:
          description:
            - The digest of the deciding role's image, as C(sha256:...). Null until one of its pods has started.
            - For an image that was loaded onto the node, it is that node's ID for it.
          type: str
        images:
          description: By role, the image as C(NAME@DIGEST).
          type: dict
        commit:
          description: The commit that O(sync) has checked out from git; otherwise null.
          type: str
        data:
          description:
            - By claim and C(dest), the last 16 digits of the digest of each source that M(kubetrain.core.pvc_data) had
              loaded under the mounts when the run began. Empty for a scheduled run.
          type: dict
        mixed:
          description: Other images and commits that pods of the run were seen to have, where that was not prevented.
          type: list
          elements: str
    pods:
      description:
        - The training pods, each with C(name), C(role), C(index), C(phase), C(node), C(restarts), C(exit_code) and
          C(reason).
        - A pod that the job's end removed while it ran has the phase V(Stopped), and one on an unreachable node
          V(Unknown).
      type: list
      elements: dict
    logs:
      description: The end of each pod's log, by pod name, after a wait.
      type: dict
    outputs:
      description: The JSON that the deciding pod wrote to C(/dev/termination-log), at most 4,096 bytes.
      type: raw
    output:
      description: With O(output), the C(claim) and the C(path) on it of the run's folder; otherwise null.
      type: dict
    tensorboard:
      description: C(service), C(port), C(log_dir), the in-cluster C(url), and the C(port_forward) command; or null.
      type: dict
"""

from ..module_utils._core.entry import run_module
from ..module_utils._jobs.operations.job import job_operation


def main() -> None:
    run_module(job_operation("tfjob"))


if __name__ == "__main__":
    main()
