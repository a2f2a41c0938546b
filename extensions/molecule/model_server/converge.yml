---
- name: The life of model_server
  hosts: localhost
  gather_facts: false
  vars_files: [../steps/vars.yml]
  vars:
    usual:
      namespace: "{{ test_namespace }}"
      name: files
      image: "{{ test_image }}"
      command: python3 -m http.server --directory "$KUBETRAIN_MODEL_DIR" "$KUBETRAIN_PORT"
      model: {claim: models, path: first}
      metrics: {loss: 2}
      promote_if: {metric: loss, goal: min}
      ready_path: /model
      min_ready_seconds: 2
  tasks:
    - name: Begin
      ansible.builtin.import_tasks: ../steps/begin.yml

    - name: Load two models
      kubetrain.core.pvc_data:
        name: models
        namespace: "{{ test_namespace }}"
        size: 1Gi
        sources: [{content: one, dest: first/model}, {content: two, dest: second/model}]

    - name: A metric that the model lacks
      ansible.builtin.import_tasks: ../steps/refuse.yml
      vars:
        options: {metrics: {error: 1}}
        says: has no loss

    - name: Nothing is there
      ansible.builtin.import_tasks: ../steps/find_none.yml
      vars:
        kinds: deployments,services

    - name: Create
      ansible.builtin.import_tasks: ../steps/change.yml

    - name: Offer a worse model
      ansible.builtin.import_tasks: ../steps/read.yml
      vars:
        options: {model: {claim: models, path: second}, metrics: {loss: 3}}

    - name: The first stays
      ansible.builtin.assert:
        that:
          - result.promoted and not found.promoted
          - found.model.path == 'first'

    - name: Offer a better model
      ansible.builtin.import_tasks: ../steps/change.yml
      vars:
        options: {model: {claim: models, path: second}, metrics: {loss: 1}}

    - name: It is served
      ansible.builtin.assert:
        that:
          - result.promoted
          - (found.model.path, found.previous.path) == ('second', 'first')

    - name: Delete
      ansible.builtin.import_tasks: ../steps/change.yml
      vars:
        options: {state: absent}

    - name: Nothing is there
      ansible.builtin.import_tasks: ../steps/find_none.yml
      vars:
        kinds: deployments,services,pods

    - name: End
      ansible.builtin.import_tasks: ../steps/end.yml
