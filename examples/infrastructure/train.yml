---
- name: Train once for each version of the code and the data
  hosts: localhost
  gather_facts: false
  module_defaults:
    group/kubetrain.core.all: "{{ cluster }}"
  tasks:
    - name: Prepare
      ansible.builtin.import_tasks: tasks/prepare.yml

    - name: Train
      kubetrain.core.torchjob:
        name: houses
        create_namespace: true
        image: "{{ trainer.image }}"
        command: "{{ trainer.command }}"
        labels: "{{ trainer.labels }}"
        data: "{{ trainer.data }}"
        output: "{{ trainer.output }}"
        rerun: failed
        wait: true
