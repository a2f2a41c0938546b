---
- name: Serve the model before
  hosts: localhost
  gather_facts: false
  module_defaults:
    group/kubetrain.core.all: "{{ cluster }}"
  tasks:
    - name: Build the image
      ansible.builtin.import_tasks: tasks/image.yml

    - name: Ask what is served
      kubetrain.core.model_server:
        name: "{{ server.name }}"
      register: serving
      failed_when: serving is failed or serving.previous is none

    - name: Go back, unless that is what the last run did
      kubetrain.core.model_server:
        name: "{{ server.name }}"
        image: "{{ server.image }}"
        command: "{{ server.command }}"
        ready_path: "{{ server.ready_path }}"
        model: "{{ serving.previous }}"
      when: serving.previous not in serving.withdrawn
