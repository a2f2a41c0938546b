---
# The account behind AWX's credential:
#   kubectl --namespace NAMESPACE apply --filename docs/awx/role.yml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: awx-training
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: awx-training
rules:
  # Jobs and schedules on the native backend.
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch, create, patch, delete]
  # The same on the operator backend. Without these two rules, `backend: auto` passes it over.
  - apiGroups: [kubeflow.org]
    resources: [tfjobs, pytorchjobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps.kubedl.io]
    resources: [crons]
    verbs: [get, list, watch, create, patch, delete]
  # The jobset backend, why a queued job waits, and holding it.
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, watch, patch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues]
    verbs: [get]
  # Elastic jobs in the job list.
  - apiGroups: [kai.alibabacloud.com]
    resources: [trainingjobs]
    verbs: [list]
  # A job's Service, and TensorBoard.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, create, delete]
  # Progress, and the cause of a failure. Pods are created only as dry runs, to try them before a job is made,
  # patched only to change the priority of a queued job that runs, and deleted only when a lost node keeps them.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log, persistentvolumeclaims, resourcequotas]
    verbs: [get]
  # To learn whether the supervisor's account is there.
  - apiGroups: ["", rbac.authorization.k8s.io]
    resources: [serviceaccounts, roles, rolebindings]
    resourceNames: [kubetrain-supervisor]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: awx-training
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: awx-training}
subjects:
  - {kind: ServiceAccount, name: awx-training}
---
# The account of the pod that supervises a job, or ends a schedule, on the native backend.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubetrain-supervisor
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubetrain-supervisor
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, patch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubetrain-supervisor
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubetrain-supervisor}
subjects:
  - {kind: ServiceAccount, name: kubetrain-supervisor}
