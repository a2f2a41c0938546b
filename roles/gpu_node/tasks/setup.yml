---
- name: Setup | Check everything before the first change
  ansible.builtin.import_tasks: preflight.yml

- name: Setup | Install and load the driver
  ansible.builtin.include_tasks: driver.yml
  when: __gpu_node_plan.driver.managed

# Before the reboots, which take long: the check for running training is still fresh.
- name: Setup | Install the container toolkit
  ansible.builtin.include_tasks: packages.yml
  vars:
    __gpu_node_component: "{{ __gpu_node_components.toolkit }}"
  when:
    - __gpu_node_plan.toolkit.managed
    - __gpu_node_plan.toolkit.install or __gpu_node_plan.toolkit.unheld | length > 0

# Hosts take their turns in no fixed order, and no other may be drained while this one is.
- name: Setup | Finish a node that an earlier run left drained
  ansible.builtin.include_tasks: reboot.yml
  when: __gpu_node_cluster_node.drained | default(false)

# The loop makes this a separate include for each host, and the linear strategy runs those one after another.
- name: Setup | Reboot the hosts that need it, one at a time
  ansible.builtin.include_tasks: reboot.yml
  loop: "{{ [inventory_hostname] }}"
  loop_control:
    loop_var: __gpu_node_turn
  when: __gpu_node_plan.driver.reboot and not __gpu_node_cluster_node.drained | default(false)

- name: Setup | Give the container runtime an nvidia handler
  kubetrain.core.gpu_runtime: # noqa: args[module]
    runtime: "{{ __gpu_node_plan.runtime }}"
    _options: "{{ {'config_path': gpu_node_runtime_config} | kubetrain.core.task_options }}"
    set_as_default: "{{ gpu_node_default_runtime }}"
    cgroup_driver: "{{ __gpu_node_found.host.kubelet.cgroup_driver }}"
    restart_timeout: "{{ gpu_node_restart_timeout }}"
  when: __gpu_node_plan.runtime != 'none'

- name: Setup | Offer the GPUs to Kubernetes
  ansible.builtin.include_tasks: cluster.yml
  when: gpu_node_kubernetes | bool
