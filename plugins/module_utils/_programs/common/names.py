# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The names by which jobs are found and remembered. Stored in clusters: never rename one."""

from __future__ import annotations

PREFIX = "kubetrain.io/"

#: On a job and everything that belongs to it: the name that the user gave.
JOB_LABEL = f"{PREFIX}job"
#: On anchors and pods: the module that made the job.
KIND_LABEL = f"{PREFIX}kind"
#: On an anchor: the module that ran this job before, and may still delete it.
FORMER_KIND_LABEL = f"{PREFIX}formerly"
ROLE_LABEL = f"{PREFIX}role"
#: On pods that their anchor does not own directly.
OWNER_UID_LABEL = f"{PREFIX}owner-uid"
#: On supervised pods: the anchor's name, which differs from the user's in a scheduled run.
ANCHOR_LABEL = f"{PREFIX}anchor"
#: On what a supervisor makes: the attempt that it was made for.
ATTEMPT_LABEL = f"{PREFIX}attempt"
#: On a training pod: the name of its main container, and whether that has the runner. Those of 1.1 have neither.
CONTAINER_LABEL = f"{PREFIX}container"
RUNNER_LABEL = f"{PREFIX}runner"
#: On a scheduled run: the name of its cron.
CRON_LABEL = f"{PREFIX}cron"
#: On the job of a sweep's point: the name of the sweep.
SWEEP_LABEL = f"{PREFIX}sweep"
#: On a server's Deployment, Service and pods: its name. A job may have the same.
SERVER_LABEL = f"{PREFIX}server"

INTENT_ANNOTATION = f"{PREFIX}intent"
LIVE_ANNOTATION = f"{PREFIX}live"
RUN_ANNOTATION = f"{PREFIX}run-name"
#: On a pod whose operator makes it late: the commit that the job's other pods have.
COMMIT_ANNOTATION = f"{PREFIX}commit"
#: On a StatefulSet: the digests and the commit that its template was last given.
PINS_ANNOTATION = f"{PREFIX}pins"
#: Why the supervisor could not create a role, the last time that it could not.
WAITING_ANNOTATION = f"{PREFIX}waiting"
#: On a Job: when it was last changed only to wake its controller.
NUDGED_ANNOTATION = f"{PREFIX}nudged"
ATTEMPTS_ANNOTATION = f"{PREFIX}attempts"
VERDICT_ANNOTATION = f"{PREFIX}verdict"
#: On a supervised job whose pods are in a queue.
QUEUEING_ANNOTATION = f"{PREFIX}queueing"

KUEUE_PREFIX = "kueue.x-k8s.io/"
QUEUE_LABEL = f"{KUEUE_PREFIX}queue-name"
PRIORITY_LABEL = f"{KUEUE_PREFIX}priority-class"
GROUP_LABEL = f"{KUEUE_PREFIX}pod-group-name"
QUEUE_GATE = f"{KUEUE_PREFIX}admission"
#: No such queue exists, so Kueue never admits a job that has this one.
PARKING_QUEUE = "kubetrain-suspended"
JOBSET_PREFIX = "jobset.sigs.k8s.io/"
INDEX_ANNOTATION = "batch.kubernetes.io/job-completion-index"
CONTROLLER_UID_LABEL = "batch.kubernetes.io/controller-uid"
TRACKING_FINALIZER = "batch.kubernetes.io/job-tracking"
POD_INDEX_LABEL = "apps.kubernetes.io/pod-index"

SUPERVISOR_ROLE = "supervisor"
KEEPER_ROLE = "keeper"
TENSORBOARD_ROLE = "tensorboard"
SYNC_CONTAINER = "sync"
SUPERVISOR_ACCOUNT = "kubetrain-supervisor"

#: In every training pod.
RUN_VARIABLE = "KUBETRAIN_RUN_NAME"
ATTEMPT_VARIABLE = "KUBETRAIN_ATTEMPT"
#: In those of a job with `output`.
OUTPUT_VARIABLE = "KUBETRAIN_OUTPUT_DIR"
#: In a supervisor: its policies, and each role's Job or StatefulSet.
PLAN_VARIABLE = "KUBETRAIN_PLAN"
ROLE_VARIABLE_PREFIX = "KUBETRAIN_ROLE_"
SECRET_VARIABLE_PREFIX = "KUBETRAIN_SECRET_"
#: In the container that syncs the code: the commit to check out, whatever the branch says.
COMMIT_VARIABLE = "KUBETRAIN_SYNC_COMMIT"
#: In a supervisor's plan: who restarts when a pod is lost.
TOGETHER, ALONE, ALONE_IF_NOTICED, ALONE_IF_TAKEN = "together", "alone", "alone-if-noticed", "alone-if-taken"
