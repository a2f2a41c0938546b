---
- name: Load | Unload nouveau unless it is in use
  ansible.builtin.command: modprobe --remove nouveau
  register: __gpu_node_unload
  changed_when: __gpu_node_unload.rc == 0
  failed_when: false
  when: __gpu_node_found.host.driver.nouveau

- name: Load | Load the kernel module
  ansible.builtin.command: modprobe nvidia
  register: __gpu_node_load
  changed_when: __gpu_node_load.rc == 0
  failed_when: false
  when: __gpu_node_unload.rc | default(0) == 0

- name: Load | Look again
  ansible.builtin.import_tasks: inspect.yml

- name: Load | Stop if it does not work and a reboot cannot be tried
  ansible.builtin.fail:
    msg: >-
      {{ inventory_hostname }} has the driver's packages, but no working driver.
      {{ __gpu_node_load.stderr | default('') }} {{ __gpu_node_plan.fault }}
  when: __gpu_node_plan.fault | length > 0
