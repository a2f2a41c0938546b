---
- name: Clean up
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Delete the namespace
      ansible.builtin.command: kubectl delete namespace molecule-schedule --ignore-not-found --wait=false
      changed_when: true
