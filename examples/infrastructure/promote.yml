---
- name: Serve the best run
  hosts: localhost
  gather_facts: false
  module_defaults:
    group/kubetrain.core.all: "{{ cluster }}"
  tasks:
    - name: Build the image
      ansible.builtin.import_tasks: tasks/image.yml

    - name: Read the past runs
      kubetrain.core.job_info:
        label_selectors: ["{{ project_label }}"]
        history: true
      register: found

    - name: Ask which models were rolled back
      kubetrain.core.model_server:
        name: "{{ server.name }}"
      register: serving
      failed_when: serving is failed and 'does not exist' not in serving.msg

    - name: Promote the one with the lowest loss, if it is better
      kubetrain.core.model_server:
        name: "{{ server.name }}"
        image: "{{ server.image }}"
        command: "{{ server.command }}"
        ready_path: "{{ server.ready_path }}"
        replicas: "{{ server.replicas }}"
        model: "{{ best.output }}"
        metrics: "{{ best.outputs }}"
        promote_if: {metric: loss, goal: min}
      vars:
        trained: "{{ found.runs | selectattr('phase', 'eq', 'Succeeded') | selectattr('output') | list }}"
        scored: "{{ trained | selectattr('outputs.loss', 'number') | rejectattr('output', 'in', serving.withdrawn) | list }}"
        best: "{{ scored | sort(attribute='outputs.loss') | first }}"
      when: scored is truthy
