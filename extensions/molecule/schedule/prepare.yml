---
- name: Start from an empty namespace
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Make the namespace
      ansible.builtin.command: kubectl {{ item }} namespace molecule-schedule
      loop: [delete --ignore-not-found, create]
      changed_when: true
