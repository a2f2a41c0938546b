---
- name: Take the role's taint, labels and record off the nodes
  ansible.builtin.command: kubectl {{ item }} --selector=nvidia.com/gpu.present
  loop:
    - taint nodes nvidia.com/gpu-
    - annotate nodes kubetrain.io/gpu-node-
    - label nodes kubetrain.io/gpu-shares- nvidia.com/gpu.present-
  register: unmarked
  changed_when: true
  failed_when: unmarked.rc != 0 and 'not found' not in unmarked.stderr
