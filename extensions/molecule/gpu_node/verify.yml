---
- name: Check the host and its node after two runs
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Read the host
      ansible.builtin.command: "{{ item }}"
      loop: [cat /var/log/events, apt-mark showhold, cat /sys/module/nvidia/version, containerd config dump]
      register: read
      changed_when: false

    - name: Find one drained reboot, one restart, held packages of the branch, and the NVIDIA runtime
      ansible.builtin.assert:
        that:
          - events | select('eq', 'reboot') | list | length == 1
          - events | select('match', 'booted while cordoned. node/' ~ pretend_node) | list | length == 1
          - events | select('match', 'systemctl (restart|daemon-reload)') | list == ['systemctl restart containerd']
          - read.results[1].stdout_lines is superset(['libcuda1', 'nvidia-kernel-open-dkms', 'nvidia-container-toolkit'])
          - read.results[2].stdout == '580.95.05'
          - read.results[3].stdout is search('default_runtime_name = "nvidia"')
          - read.results[3].stdout | regex_findall('SystemdCgroup = (\\w+)') == ['true', 'true']
        quiet: true
      vars:
        events: "{{ read.results[0].stdout_lines }}"

    - name: Read the cluster
      ansible.builtin.command:
        argv: [kubectl, get, "node/{{ pretend_node }}", runtimeclass/nvidia, --output=json]
      register: cluster
      changed_when: false
      delegate_to: localhost

    - name: Find the node uncordoned, labelled and tainted
      ansible.builtin.assert:
        that:
          - objects[0].spec.unschedulable is undefined
          - objects[0].metadata.labels['nvidia.com/gpu.present'] == 'true'
          - objects[0].spec.taints | selectattr('key', 'eq', 'nvidia.com/gpu') | list | length == 1
          - objects[1].handler == 'nvidia'
        quiet: true
      vars:
        objects: "{{ (cluster.stdout | from_json)['items'] }}"

- name: Train on the node that runs pods, once the role has labelled and tainted it
  hosts: gpu_nodes
  gather_facts: false
  vars:
    real_node: "{{ gpu_nodes_found.stdout_lines | reject('search', 'zz-gpu-') | first | basename }}"
  tasks:
    - name: Find that node
      ansible.builtin.command: kubectl get nodes --output=name
      register: gpu_nodes_found
      changed_when: false
      delegate_to: localhost

    - name: Point the RuntimeClass at the only handler that the node has
      ansible.builtin.command:
        cmd: kubectl replace --force --filename=-
        stdin: '{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}, "handler": "runc"}'
      changed_when: true
      delegate_to: localhost

    - name: Use the node, and always give it back
      block:
        - name: Run the role with its smoke test
          ansible.builtin.include_role:
            name: kubetrain.core.gpu_node
          vars:
            gpu_node_name: "{{ real_node }}"
            gpu_node_allow_reboot: false
            gpu_node_smoke_test: true
            gpu_node_smoke_command: [echo, smoke]
            gpu_node_smoke_namespace: "{{ test_namespace }}"

        - name: Train with one GPU and no toleration of our own
          kubetrain.core.tfjob:
            name: one-gpu
            backend: native
            namespace: "{{ test_namespace }}"
            image: "{{ test_image }}"
            command: [echo, trained]
            gpus: 1
            node_selector: {nvidia.com/gpu.present: "true"}
            wait: true
            wait_timeout: 120
          register: training
          delegate_to: localhost

        - name: Read the node and its pods
          ansible.builtin.command:
            argv: "{{ ['kubectl', 'get', '--namespace', test_namespace, '--output=json'] + item }}"
          loop:
            - [node, "{{ real_node }}"]
            - [pods, "--field-selector=spec.nodeName={{ real_node }}"]
          register: read
          changed_when: false
          delegate_to: localhost
      always:
        - name: Give the node back
          ansible.builtin.import_tasks: tasks/unmark.yml
          delegate_to: localhost

    - name: Find that the plugin's container started, and both jobs ran, on the tainted node
      ansible.builtin.assert:
        that:
          - (read.results[0].stdout | from_json).spec.taints | map(attribute='key') | list == ['nvidia.com/gpu']
          - training.job.phase == 'Succeeded'
          - training.job.pods | map(attribute='node') | list == [real_node]
          - smoke | map(attribute='status.phase') | list == ['Succeeded']
          - plugin.status.containerStatuses[0].containerID is defined
        quiet: true
      vars:
        pods: "{{ (read.results[1].stdout | from_json)['items'] }}"
        smoke: "{{ pods | selectattr('metadata.name', 'match', 'gpu-smoke-.*-worker-') }}"
        plugin: "{{ pods | selectattr('metadata.name', 'match', 'kubetrain-device-plugin-') | first }}"
