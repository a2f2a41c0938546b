---
dataset_namespace: ""
dataset_size: ""
dataset_storage_class: ""
dataset_access_modes: []
dataset_sources: []
dataset_verify: false
dataset_force: false
dataset_helper_pod: {}
dataset_mount_path: /data
dataset_prepare: {}
