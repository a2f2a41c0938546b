# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: documents the option families that the job modules share."""

from __future__ import annotations

import textwrap

_POD_OPTIONS = r"""
image:
  description: The container image. Pin it by digest, or a new image behind the same tag goes unnoticed.
  type: str
image_pull_policy:
  description: V(Always), V(IfNotPresent) or V(Never).
  type: str
image_pull_secrets:
  description: Names of Secrets for a private registry.
  type: list
  elements: str
command:
  description:
    - A list is the argument vector. A string runs in C(sh -e), which stops at a line that fails.
    - In a job, a script fails when any step does, even in a pipe, before C(&&) or in the background. So does the script
      of a list that runs C(sh -c) or C(bash -c). Write C(|| true) after a step that may fail.
    - Values arrive byte for byte. Kubernetes does not expand variables in them.
  type: raw
args:
  description:
    - A list of further arguments. A string is one argument.
    - They go to the end of a plain command. A script with several commands must say where, with C("$@").
  type: raw
working_dir:
  description: The folder in which the command starts.
  type: str
env:
  description: Environment variables. Numbers and booleans become text. Anyone who may read the pod can read them.
  type: dict
secret_env:
  description: "Environment variables from Secrets, each as C(NAME: {secret: ..., key: ...})."
  type: dict
cpu:
  description: CPU request and limit of each pod, such as V(2) or V(500m).
  type: raw
memory:
  description: Memory request and limit of each pod, with a unit, such as V(8Gi).
  type: raw
gpus:
  description:
    - GPUs for each pod. Pods with GPUs tolerate the taint C(nvidia.com/gpu).
    - Set on the job, it goes to the roles that train, not to parameter servers or a launcher.
  type: int
gpu_resource:
  description: The resource name of a GPU, where it is not V(nvidia.com/gpu).
  type: str
shm_size:
  description: Size of C(/dev/shm), such as V(2Gi). Several GPUs in one pod need more than the runtime's 64 MB.
  type: raw
rdma:
  description: Whether to request an C(rdma/hca) device and the C(IPC_LOCK) capability.
  type: bool
node_selector:
  description: Labels that a node must have.
  type: dict
tolerations:
  description: Each is a Kubernetes toleration, V(all), or C(key[=value][:effect]) as C(kubectl taint) spells it.
  type: list
  elements: raw
priority_class:
  description: Name of a PriorityClass.
  type: str
service_account:
  description: The ServiceAccount of the training pods.
  type: str
runtime_class:
  description: Name of a RuntimeClass.
  type: str
restart_policy:
  description:
    - V(Never) unless set, V(OnFailure), V(ExitCode) (only exit codes from 128 are retried) or V(Always).
    - Each retry is a new pod. Only under an operator does V(OnFailure) restart the container in its pod.
  type: str
pod_template:
  description:
    - A pod template that is merged last. Containers, variables and volumes merge by name, and null removes a field.
    - A container without a name stands for the main one.
  type: dict
"""

_ROLE_OPTIONS = r"""
replicas:
  description: Number of pods, one unless set. A role with none is left out.
  type: int
labels:
  description: Labels of this role's pods.
  type: dict
annotations:
  description: Annotations of this role's pods.
  type: dict
data:
  description: Claims that only this role mounts, besides the job's, in the same forms as the job's.
  type: raw
  version_added: 1.1.0
"""


def _role(name: str, description: str) -> str:
    suboptions = textwrap.indent(_ROLE_OPTIONS + _POD_OPTIONS, " " * 6)
    rule = "Its dictionaries merge over the job's; its lists and scalars replace the job's."
    head = f"  {name}:\n    description:\n      - {description}\n      - {rule}\n"
    return f"{head}    type: dict\n    suboptions:{suboptions}"


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  name:
    description: Name of the job. Required, unless a definition gives it.
    type: str
  namespace:
    description: The job's namespace. Falls back to that of the kubeconfig context, then V(default).
    type: str
  labels:
    description: Labels of the job, changed in place. Pods get those that the job had when it was created.
    type: dict
  annotations:
    description: Annotations of the job, changed in place. Pods get those that the job had when it was created.
    type: dict
  run_key:
    description:
      - Any value that stands for the job's inputs, such as a data digest. A new key trains again.
      - Without it, a finished job trains again when the data that M(kubetrain.core.pvc_data) had loaded under its
        mounts is replaced, or an image such as C(latest) has moved. With it, the key alone decides.
    type: raw
  state:
    description:
      - V(present) unless set. V(suspended) stops the pods and keeps the job; V(present) then starts them anew.
      - V(suspended) needs only the name of a job that exists. So does V(absent), which waits until the pods are gone.
    type: str
    choices: [present, suspended, absent]
  backend:
    description:
      - Falls back to E(KUBETRAIN_BACKEND), then V(auto), the first that the user may use and that can honour every
        option, of a supervised native job, the operator, JobSet, and a Job without a supervisor.
      - A job stays on the backend where it was made, until it is replaced with another one named here.
    type: str
    choices: [auto, native, operator]
  replace:
    description: When a job whose options differ may be deleted and made again. V(always) stops a running one.
    type: str
    choices: [never, finished, always]
    default: finished
  rerun:
    description:
      - When a finished job with the same recipe and inputs runs again.
      - V(resume) is V(failed) under the same run name, so that the trainer finds its checkpoints. With C(output),
        V(failed) is too.
    type: str
    choices: [never, failed, resume, always]
    default: never
  force:
    description:
      - Whether a job of this name that this module did not make may be replaced, suspended or deleted, and whether
        C(gcs_credentials.content) may overwrite a key that someone else stored.
    type: bool
    default: false
attributes:
  check_mode:
    description: Can predict the change without making it.
    support: full
    details: Changes are tried on the API server as dry runs. It does not wait for an unfinished job.
  diff_mode:
    description: Shows what changes.
    support: full
"""

    POD = "options:" + textwrap.indent(_POD_OPTIONS, "  ")

    MOUNTS = r"""
options:
  data:
    description:
      - Claims to mount, as a dictionary from claim to path.
      - Or a list of dictionaries with C(claim), C(path), and optionally C(sub_path), C(read_only) and C(digest).
      - A C(sub_path) that is C(read_only) must exist.
      - With the C(digest) that M(kubetrain.core.pvc_data) returned, the job is not created or resumed unless the claim
        still holds that data. It never makes a job different. An entry with a digest and no path only checks.
    type: raw
  output:
    description:
      - Gives each run its own folder on a claim, mounted in its pods and named in E(KUBETRAIN_OUTPUT_DIR).
      - The run is then recorded, so a task that goes back to its recipe finds it after its job has gone. One that has
        failed resumes in its folder when it gets other resources or O(rerun).
    type: dict
    version_added: 1.1.0
    suboptions:
      claim:
        description: Name of the PersistentVolumeClaim, which must exist. The folder is C(runs/RUN_NAME).
        type: str
      path:
        description: Where the pods see the folder, V(/output) unless set.
        type: str
  data_dirs:
    description: Folders of the node to mount, from host path to path.
    type: dict
  config_files:
    description:
      - Local files to mount, from file to path, 1,000,000 bytes in all. They are looked up as the C(copy) module does.
      - An edited file makes a different job. They are stored in a ConfigMap, so keep secrets out of them.
    type: dict
  secrets:
    description: Secrets to mount, from name to folder.
    type: dict
  gcs_credentials:
    description: Mounts a Google service account key and points E(GOOGLE_APPLICATION_CREDENTIALS) at it.
    type: dict
    suboptions:
      secret:
        description: Name of the Secret.
        type: str
        default: user-gcp-sa
      key:
        description: The key's entry in the Secret.
        type: str
        default: user-gcp-sa.json
      content:
        description: The key file's content, to store in the Secret. A new key does not train again.
        type: raw
  sync:
    description:
      - Copies code into each pod before it starts, to C(code) under the working folder, or else C(/code).
      - A repository gets a folder of its own name there. E(KUBETRAIN_CODE_DIR) holds the result.
    type: dict
    suboptions:
      mode:
        description: The program that copies.
        type: str
        choices: [git, rsync]
        default: git
      source:
        description: The repository's address, or an rsync source.
        type: str
        required: true
      ref:
        description:
          - Branch, tag or commit. Submodules are not fetched.
          - A run keeps the commit that its first pod got, also when it is resumed. A branch that moves does not train
            again; name a commit for that.
        type: str
      secret:
        description: A Secret with C(username) and C(password), or with C(ssh-privatekey) and C(known_hosts).
        type: str
      image:
        description:
          - An image with C(git) and C(python3), or with C(rsync).
          - Falls back to E(KUBETRAIN_GIT_IMAGE) or E(KUBETRAIN_RSYNC_IMAGE), then a pinned default.
        type: str
"""

    RUN = r"""
options:
  clean_pod_policy:
    description: Which pods go when the job ends. V(Running) unless set, V(All) or V(None).
    type: str
  backoff_limit:
    description:
      - How many crashes are retried. Pods that restart together spend one retry among them.
      - On the native backend it is 0 unless set, or 6 with a restart policy other than V(Never).
    type: int
  active_deadline_seconds:
    description: The job fails and stops when it has been active for this long.
    type: int
  ttl_seconds_after_finished:
    description: Deletes the training pods this long after the job ends. The job stays, with its outcome.
    type: int
  supervisor_image:
    description:
      - An image with C(python3) 3.9 or later, for the native backend's supervisor.
      - Falls back to E(KUBETRAIN_SUPERVISOR_IMAGE), then a pinned default.
    type: str
  supervisor_service_account:
    description: The supervisor's ServiceAccount, instead of the shared C(kubetrain-supervisor).
    type: str
  helper_pod:
    description:
      - A pod template that is merged over the supervisor's and TensorBoard's pods.
      - A container named C(supervisor), C(tensorboard) or C(sync) applies to that helper; one without a name, to all.
    type: dict
"""

    INTERRUPTIONS = r"""
options:
  on_interruption:
    description:
      - V(resume) or V(fail), for when Kubernetes takes a pod away. V(resume) unless set, or O(backoff_limit=0) is.
      - Resuming keeps the run name and costs nothing of O(backoff_limit). This option never makes a job different.
    type: str
    version_added: 1.1.0
  node_loss_timeout:
    description:
      - Seconds that pods stay on an unreachable node. A job that has started keeps its value.
      - 60 unless set for a job that resumes by itself, and otherwise the cluster's own, usually 300.
    type: int
    version_added: 1.1.0
  grace_period:
    description:
      - Seconds that a pod has to save after SIGTERM, 30 unless set. A job that has started keeps its value.
      - A pod's sidecars get as long to finish once its main container has succeeded.
    type: int
    version_added: 1.1.0
"""

    QUEUE = r"""
options:
  queue:
    description:
      - A Kueue LocalQueue, which admits the job's pods together. It is refused where nothing would honour it.
      - A wait fails if the queue does not exist or the job can never fit. It can change while the job waits.
    type: str
    version_added: 1.1.0
  queue_priority:
    description: A WorkloadPriorityClass, by which Kueue orders and preempts jobs.
    type: str
    version_added: 1.1.0
"""

    TENSORBOARD = r"""
options:
  tensorboard:
    description: Whether to run TensorBoard for the job. It is switched in place, and removed with the job.
    type: bool
  tensorboard_image:
    description: An image with C(tensorboard). Falls back to E(KUBETRAIN_TENSORBOARD_IMAGE), then a pinned default.
    type: str
  log_dir:
    description:
      - What TensorBoard reads, a URL or a folder on a claim that O(data) or a pod template mounts.
      - The path of O(output) unless set, or else the first of O(data).
    type: str
"""

    WAIT = r"""
options:
  wait:
    description:
      - Whether to wait, showing progress. A failure names the pod, the cause and the next step.
      - A timeout, or a playbook that is killed, never stops a job.
    type: bool
    default: false
  wait_for:
    description: What to wait for. V(running) means that every pod has started.
    type: str
    choices: [finished, running]
    default: finished
  wait_timeout:
    description:
      - Seconds to wait; no limit unless set. It also bounds the wait for a deletion, otherwise 900 seconds.
      - No request to the API server, with its retries, outlasts it by more than 10 seconds.
    type: int
  start_timeout:
    description: Seconds that pods may wait their turn for capacity, quota or a queue; no limit unless set.
    type: int
  log_lines:
    description: Lines of each pod's log to return, at most 64 KiB each from at most 20 pods. V(0) shows no logs.
    type: int
    default: 50
"""

    GANG = r"""
options:
  scheduling_policy:
    description: Gang scheduling. It needs the Training Operator, started with a gang scheduler.
    type: dict
    suboptions:
      min_available:
        description: The fewest pods that may start together.
        type: int
      queue:
        description: The Volcano queue. For Kueue, set the label C(kueue.x-k8s.io/queue-name) instead.
        type: str
      min_resources:
        description: The least that the group needs, by resource name.
        type: dict
      priority_class:
        description: The group's PriorityClass.
        type: str
      schedule_timeout_seconds:
        description: How long the scheduler tries to place the group.
        type: int
"""

    TORCH = r"""
options:
  nodes:
    description:
      - The number of pods, one unless set and at most 2000. The job succeeds when all of them have.
      - For an elastic job it changes in place. Unless set, that starts with O(min_nodes) and then keeps its size.
    type: int
  procs_per_node:
    description: The processes that C(torchrun) starts in each pod. O(gpus) unless set, and never more; else one.
    type: int
  min_nodes:
    description: With O(max_nodes), makes the job elastic. It trains while it has at least this many pods.
    type: int
  max_nodes:
    description: The most that O(nodes) of an elastic job may be.
    type: int
  backend:
    description:
      - Falls back to E(KUBETRAIN_BACKEND), then V(auto), which is V(native) unless an option needs another.
      - A job stays on the backend where it was made.
    type: str
    choices: [auto, native, operator]
  definition:
    description:
      - A PyTorchJob manifest, as data or as text. Options given beside it win, and apply to its Master too.
      - A field that cannot be honoured is refused, or named in a warning.
    type: raw
  src:
    description: A local file with what O(definition) takes, up to 2,000,000 bytes and 40 levels deep.
    type: path
"""

    TENSORFLOW = (
        r"""
options:
  success_policy:
    description:
      - With V(Default) the chief or master decides, or else worker 0.
      - With V(AllWorkers) every worker must succeed. The operators ignore this where there is a chief or master.
    type: str
  wait_for_evaluator:
    description:
      - Whether the evaluator must succeed too. Otherwise the job's success stops it, with a warning.
      - It needs the native backend, and an evaluator that ends by itself.
    type: bool
    version_added: 1.1.0
  enable_dynamic_worker:
    description: Whether workers may come and go. Their number then changes in place, and TF_CONFIG is sparse.
    type: bool
  definition:
    description:
      - A TFJob manifest from v1alpha1 to v1, or a Polyaxon C(run) block of kind C(tfjob), as data or as text.
      - Options given beside it win. A field that cannot be honoured is refused, or named in a warning.
    type: raw
  src:
    description: A local file with what O(definition) takes, up to 2,000,000 bytes and 40 levels deep.
    type: path
"""
        + _role("chief", "The pod that coordinates the training and decides its outcome.")
        + _role("master", "The older name of the chief, for programs that expect it in TF_CONFIG.")
        + _role("worker", "The pods that train. With no role given, a job is one worker.")
        + _role("ps", "Parameter servers.")
        + _role("evaluator", "Pods that evaluate the model while it trains.")
    )

    ELASTIC_ROLES = (
        "options:\n"
        + _role("launcher", "The one pod that runs the job's command and decides the outcome.")
        + _role("worker", "The pods that train. They run sshd unless given a command here. Replicas is O(workers).")
    )
