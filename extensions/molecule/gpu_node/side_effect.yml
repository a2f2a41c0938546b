---
- name: Check that check mode changed nothing
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Compare the host with its bare state
      ansible.builtin.shell: "{{ fingerprint }} >/root/now && diff /root/bare /root/now"
      changed_when: false

    - name: Look for marks in the cluster
      ansible.builtin.command:
        argv: [kubectl, get, "nodes,daemonsets", --all-namespaces, --selector=kubetrain.io/gpu-shares, --output=name]
      register: marked
      changed_when: false
      failed_when: marked.rc != 0 or marked.stdout != ''
      delegate_to: localhost
