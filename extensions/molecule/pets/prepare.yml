---
- name: Prepare a namespace and the generated sample
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove what an interrupted run left
      ansible.builtin.command: kubectl delete namespace molecule-pets --ignore-not-found
      changed_when: true

    - name: Create the namespace
      ansible.builtin.command: kubectl create namespace molecule-pets
      changed_when: true

    - name: Draw the sample
      ansible.builtin.command:
        argv: [python, "{{ playbook_dir }}/../../../demo/pets_sample.py", "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/pets-sample"]
      changed_when: true
