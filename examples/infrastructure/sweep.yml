---
- name: Look for a better learning rate
  hosts: localhost
  gather_facts: false
  module_defaults:
    group/kubetrain.core.all: "{{ cluster }}"
  tasks:
    - name: Prepare
      ansible.builtin.import_tasks: tasks/prepare.yml

    - name: Sweep
      kubetrain.core.sweep:
        name: houses-rates
        create_namespace: true
        kind: torchjob
        job: "{{ trainer }}"
        grid:
          RATE: "{{ sweep_rates }}"
        metric: loss
        goal: min
        max_parallel: "{{ sweep_parallel }}"
        wait: true
