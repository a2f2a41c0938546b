---
- name: Inspect | Read the host's GPUs, driver and packages
  kubetrain.core.gpu_host_info:
  register: __gpu_node_found
