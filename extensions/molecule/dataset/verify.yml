---
- name: Check the prepared data
  hosts: localhost
  gather_facts: false
  vars:
    records: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/records"
  tasks:
    - name: Fetch the records
      kubetrain.core.pvc_fetch:
        name: labels
        namespace: molecule-dataset
        path: records
        dest: "{{ records }}"

    - name: Check that both sources were prepared, once in two runs
      ansible.builtin.assert:
        that:
          - lookup('ansible.builtin.file', records ~ '/classes.txt').split() == ['bird', 'cat', 'dog']
          - lookup('ansible.builtin.file', records ~ '/runs.txt').split() == ['run']
