---
requires_ansible: ">=2.16.0"
action_groups:
  all:
    - job_info
    - pvc_data
    - pvc_fetch
    - tfjob
    - gpu_node_drain
    - gpu_node_info
    - gpu_node_setup
