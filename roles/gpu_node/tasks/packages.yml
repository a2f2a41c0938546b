---
- name: Packages | Say what would be installed
  ansible.builtin.debug:
    msg: >-
      Would install {{ __gpu_node_component.packages | join(', ') }}
      {{ __gpu_node_plan[__gpu_node_component.name].pattern }}
  changed_when: true
  when:
    - ansible_check_mode
    - __gpu_node_plan[__gpu_node_component.name].install

- name: Packages | Install, then hold whatever is installed
  vars:
    __gpu_node_step: "{{ __gpu_node_plan[__gpu_node_component.name] }}"
  block:
    - name: Packages | Install with the system's package manager
      ansible.builtin.include_tasks: install_{{ __gpu_node_platform.package_manager }}.yml
      when:
        - __gpu_node_step.install
        - not ansible_check_mode
  always:
    - name: Packages | Look again
      ansible.builtin.import_tasks: inspect.yml

    - name: Packages | Install what holding needs
      ansible.builtin.package:
        name: "{{ __gpu_node_platform.hold_packages }}"
      when:
        - __gpu_node_platform.hold_packages is defined
        - __gpu_node_step.unheld | length > 0

    - name: Packages | Keep unattended upgrades away from them
      ansible.builtin.command:
        argv: "{{ __gpu_node_platform.hold + __gpu_node_step.unheld }}"
      changed_when: true
      when: __gpu_node_step.unheld | length > 0
