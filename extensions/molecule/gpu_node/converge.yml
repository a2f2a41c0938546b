---
- name: Set up the disposable host
  ansible.builtin.import_playbook: kubetrain.core.setup_gpu_nodes
