---
# What the account of role.yml also needs for the dataset role, pvc_data, pvc_fetch and config_files.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: awx-training-data
rules:
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: awx-training-data
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: awx-training-data}
subjects:
  - {kind: ServiceAccount, name: awx-training}
