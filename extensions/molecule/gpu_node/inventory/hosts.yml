---
all:
  vars:
    tools: "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_DIRECTORY') }}/../../../tests/gpu_host"
    disposable_host_folder: "{{ lookup('ansible.builtin.env', 'KUBETRAIN_CACHE') }}/gpu-host/molecule"
    test_image: "{{ lookup('ansible.builtin.env', 'KUBETRAIN_TEST_IMAGE') }}"
    test_namespace: molecule-gpu-node
    pretend_node: zz-gpu-molecule
    fingerprint: find /etc /var/lib/dpkg/status /var/log/events -type f -exec md5sum {} +
  children:
    gpu_nodes:
      hosts:
        # This connection enters the disposable host or fails.
        gpu-host:
          ansible_connection: disposable_host
          ansible_user: root
          ansible_python_interpreter: /usr/bin/python3
          gpu_node_driver_repository: http://127.0.0.1:8000/driver
          gpu_node_driver_key: http://127.0.0.1:8000/repository.asc
          gpu_node_toolkit_repository: http://127.0.0.1:8000/toolkit
          gpu_node_toolkit_key: http://127.0.0.1:8000/repository.asc
          gpu_node_name: "{{ pretend_node }}"
          gpu_node_allow_reboot: true
          gpu_node_device_plugin_image: "{{ test_image }}"
          gpu_node_device_plugin_namespace: "{{ test_namespace }}"
          gpu_node_smoke_image: "{{ test_image }}"
          gpu_node_wait_timeout: 120
