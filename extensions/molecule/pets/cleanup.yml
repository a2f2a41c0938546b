---
- name: Clean up
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Delete the namespace
      ansible.builtin.command: kubectl delete namespace molecule-pets --ignore-not-found --wait=false
      changed_when: true

    - name: Delete the results
      ansible.builtin.file:
        path: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/pets-results"
        state: absent
