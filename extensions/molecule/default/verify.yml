---
- name: Check that the cluster can run the other scenarios
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Find the node ready
      ansible.builtin.command:
        argv: [kubectl, wait, nodes, --all, --for=condition=Ready]
      changed_when: false
