---
- name: Reboot | Drain the node
  kubetrain.core.gpu_node_drain:
    name: "{{ __gpu_node_name }}"
    interrupt_training: "{{ gpu_node_interrupt_training }}"
    force: "{{ gpu_node_drain_force }}"
    wait_timeout: "{{ gpu_node_drain_timeout }}"
  delegate_to: "{{ gpu_node_kubernetes_host }}"
  become: false
  when:
    - __gpu_node_plan.driver.reboot
    - gpu_node_kubernetes | bool

- name: Reboot | Change the driver, and give the node back if it has one that works
  block:
    - name: Reboot | Replace the driver's packages
      ansible.builtin.include_tasks: packages.yml
      vars:
        __gpu_node_component: "{{ __gpu_node_components.driver }}"
      when:
        - __gpu_node_plan.driver.reboot
        - __gpu_node_plan.driver.install or __gpu_node_plan.driver.unheld | length > 0

    - name: Reboot | Reboot
      ansible.builtin.reboot:
        msg: Rebooting to load the NVIDIA driver
        reboot_timeout: "{{ gpu_node_reboot_timeout }}"
      when: __gpu_node_plan.driver.reboot

    - name: Reboot | Load the kernel module if the boot did not
      ansible.builtin.command: modprobe nvidia
      register: __gpu_node_load
      changed_when: false
      failed_when: false
      when:
        - __gpu_node_plan.driver.reboot
        - not ansible_check_mode
  always:
    - name: Reboot | Look again
      ansible.builtin.import_tasks: inspect.yml

    - name: Reboot | Stop if the driver does not work
      ansible.builtin.fail:
        msg: >-
          {{ inventory_hostname }} has no working driver, and stays drained.
          {{ __gpu_node_load.stderr | default('') }}
          {{ __gpu_node_plan.fault or 'nouveau is still loaded: look for it in the initramfs.' }}
      when:
        - __gpu_node_plan.driver.managed
        - not __gpu_node_found.host.driver.works
        - not ansible_check_mode

    - name: Reboot | Uncordon the node when it is Ready
      kubetrain.core.gpu_node_drain:
        name: "{{ __gpu_node_name }}"
        state: restored
        boot_id: "{{ __gpu_node_found.host.boot_id }}"
        wait_timeout: "{{ gpu_node_reboot_timeout }}"
      delegate_to: "{{ gpu_node_kubernetes_host }}"
      become: false
      when: gpu_node_kubernetes | bool
