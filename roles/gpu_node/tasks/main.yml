---
- name: Look for NVIDIA GPUs
  ansible.builtin.import_tasks: inspect.yml

- name: Set up a host that has some
  ansible.builtin.include_tasks: setup.yml
  when: __gpu_node_found.host.gpus | length > 0
