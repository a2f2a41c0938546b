---
# A loaded driver is replaced in reboot.yml, once the node is empty.
- name: Driver | Install the packages
  ansible.builtin.include_tasks: packages.yml
  vars:
    __gpu_node_component: "{{ __gpu_node_components.driver }}"
  when:
    - not __gpu_node_plan.driver.reboot
    - __gpu_node_plan.driver.install or __gpu_node_plan.driver.unheld | length > 0

- name: Driver | Block nouveau
  ansible.builtin.copy:
    dest: /etc/modprobe.d/kubetrain-nouveau.conf
    content: |
      blacklist nouveau
      options nouveau modeset=0
    mode: "0644"
  register: __gpu_node_blacklist

# While nouveau is loaded, an earlier run may have ended between the two tasks.
- name: Driver | Rebuild the initramfs without nouveau
  ansible.builtin.command:
    argv: "{{ __gpu_node_platform.rebuild_initramfs }}"
  changed_when: true
  when: __gpu_node_blacklist is changed or __gpu_node_found.host.driver.nouveau

- name: Driver | Load the driver without a reboot
  ansible.builtin.include_tasks: load.yml
  when:
    - not __gpu_node_found.host.driver.loaded
    - not ansible_check_mode
