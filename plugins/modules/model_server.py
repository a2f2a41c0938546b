# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: model_server
short_description: Serve a model from a claim, and promote a new one only if it is better
version_added: 1.1.0
description:
  - Keeps a Deployment and a Service, and waits until a change is rolled out. A new pod gets traffic only when it is
    ready. If it does not stay so for O(min_ready_seconds), the task fails with the cause, and the old pods stay.
  - Before a model is rolled out, a short pod looks at its folder. One that is missing or empty is refused, and so is
    that of a run which has not succeeded or is being pruned.
  - The model is mounted read-only at C(/models/NAME/1), where TensorFlow Serving looks for it. Pods get that folder
    in E(KUBETRAIN_MODEL_DIR), and E(MODEL_NAME) and E(KUBETRAIN_PORT). The main container is named C(server).
  - With only O(name), it reports what is served.
author: kubetrain.core maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubetrain.core._connection
  - kubetrain.core._job.pod
attributes:
  check_mode:
    description: Can predict the change without making it.
    support: full
    details: Changes are tried on the API server as dry runs. It starts no pod, so it cannot tell what the folder
      holds, or whether new pods would get ready.
  diff_mode:
    description: Shows what changes.
    support: full
options:
  name:
    description: Name of the Deployment and the Service.
    type: str
    required: true
  namespace:
    description: Falls back to the namespace of the kubeconfig context, then V(default).
    type: str
  state:
    description: V(absent) needs only the name. It forgets the earlier models, and leaves all on their claims.
    type: str
    choices: [present, absent]
    default: present
  model:
    description:
      - The model to serve, such as a job's C(output). Unless set, the served one stays and gets the other options.
      - Give each model a folder of its own. With O(promote_if), other files in the served folder are refused.
      - Naming a model that was served earlier, without O(promote_if), is a rollback.
    type: dict
    suboptions:
      claim:
        description: Name of the PersistentVolumeClaim.
        type: str
      path:
        description: The model's folder, from the claim's root. For a link, the folder that it now leads to is served.
        type: str
  metrics:
    description: The model's scores, such as a job's C(outputs), at most 16,000 bytes. They are kept with the server.
    type: dict
  promote_if:
    description:
      - Serves O(model) only if it beats the served one. Otherwise nothing but O(replicas) changes.
      - The first model always wins, unless its score is no finite number. One of RV(withdrawn) never does.
    type: dict
    suboptions:
      metric:
        description: The key in O(metrics). Dots lead into nested dictionaries.
        type: str
      goal:
        description: V(min) or V(max).
        type: str
      by:
        description: The least gain, 0 unless set. A tie never wins.
        type: raw
  port:
    description: The port of the container and of the Service, 8501 unless set.
    type: int
  ready_path:
    description: A path that answers with success once the model is loaded. Unless set, an open port counts as ready.
    type: str
  replicas:
    description: The number of pods, at most 1,000. Unless set it starts as one, and then stays as it is.
    type: int
  labels:
    description: Labels of the pods.
    type: dict
  min_ready_seconds:
    description: For how long a new pod must stay ready before it replaces an old one, 15 unless set and at most 590.
    type: int
    version_added: 2.0.0
  loader_image:
    description:
      - The image of the pod that looks at the model's folder. It needs C(python3).
      - Falls back to E(KUBETRAIN_LOADER_IMAGE), then the image that M(kubetrain.core.pvc_data) uses.
    type: str
    version_added: 2.0.0
  wait_timeout:
    description:
      - Seconds that new pods get to be ready, besides O(min_ready_seconds); V(0) is no limit.
      - A pod that exits twice fails the task at once.
    type: int
    default: 600
  log_lines:
    description: Lines of a failed pod's log to show.
    type: int
    default: 50
seealso:
  - module: kubetrain.core.job_prune
"""

EXAMPLES = r"""
- name: Serve the new model if it is better
  kubetrain.core.model_server:
    name: pets
    image: docker.io/tensorflow/serving:2.19.0
    model: "{{ training.job.output }}"
    metrics: "{{ training.job.outputs }}"
    promote_if: {metric: iou, goal: max, by: 0.01}
    ready_path: /v1/models/pets
    replicas: 2
  register: server

- name: Go back to the one before
  kubetrain.core.model_server:
    name: pets
    image: docker.io/tensorflow/serving:2.19.0
    model: "{{ server.previous }}"
    ready_path: /v1/models/pets
  when: server.previous not in server.withdrawn
"""

RETURN = r"""
promoted:
  description: Whether O(model) has taken another's place in this task, or is the first.
  returned: unless the options are refused
  type: bool
url:
  description: The address of the Service inside the cluster; null where nothing is served.
  returned: unless the options are refused
  type: str
model:
  description: The C(claim) and C(path) of what is served now, behind any link; or null.
  returned: unless the options are refused
  type: dict
metrics:
  description: Those of the served model; or null.
  returned: unless the options are refused
  type: dict
previous:
  description: The C(claim) and C(path) of what was served before it; or null.
  returned: unless the options are refused
  type: dict
withdrawn:
  description: The C(claim) and C(path) of the last 200 models that rollbacks took out of service.
  returned: unless the options are refused
  type: list
  elements: dict
  version_added: 2.0.0
ready_replicas:
  description: How many of the server's pods are ready.
  returned: unless the options are refused
  type: int
  version_added: 2.0.0
message:
  description: How the model compared, and whether nothing answers; empty where the task fails.
  returned: unless the options are refused
  type: str
"""

from ..module_utils._core.entry import run_module
from ..module_utils._serving.model_server import OPERATION


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
