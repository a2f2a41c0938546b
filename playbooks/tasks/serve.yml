---
# Promotes the pipeline's model if it is better, and asks the server for one prediction.
- name: Remember the trainer's image, whose result the next build replaces
  ansible.builtin.set_fact:
    __serving_trainer: "{{ __pipeline_job.image }}"
    __serving_earlier_result: "{{ image_result | default({}) }}"

- name: Build the server on top of the trainer
  when: "'image' not in __serving_users"
  block:
    - name: Build the server's image
      ansible.builtin.include_role:
        name: kubetrain.core.image
      vars:
        image_repository: "{{ lookup('ansible.builtin.vars', __pipeline_prefix ~ '_registry') }}/{{ __pipeline_prefix }}-server"
        image_context: "{{ playbook_dir }}/files/serving"
        image_build_args: {TRAINER_IMAGE: "{{ __serving_trainer }}"}

    - name: Remember the server's image
      ansible.builtin.set_fact:
        __serving_built: "{{ image_result.reference }}"

    - name: Put the trainer's result back
      ansible.builtin.set_fact:
        image_result: "{{ __serving_earlier_result }}" # noqa: var-naming[no-role-prefix]

- name: Keep the model where no training overwrites it
  when: __pipeline_prefix == 'summarizer'
  block:
    - name: Make a claim for the models of a bucket
      kubetrain.core.pvc_data: # noqa: args[module]
        _options: "{{ __summarizer_models_claim | kubetrain.core.task_options }}"
      when: summarizer_input_bucket is truthy

    - name: Copy the model into a folder of its own
      kubetrain.core.batch_job: # noqa: args[module]
        _options: "{{ __serving_helper | combine(__summarizer_keep) | kubetrain.core.task_options }}"
      register: __summarizer_kept

- name: Serve the model if it is better
  kubetrain.core.model_server: # noqa: args[module]
    _options: "{{ __serving_server }}"
  register: __serving_result

- name: Ask the server for one prediction
  kubetrain.core.batch_job: # noqa: args[module]
    _options: "{{ __serving_helper | combine(__serving_question) | kubetrain.core.task_options }}"
  register: __serving_answer
  when: __serving_result.ready_replicas > 0 or __serving_result is changed

- name: Show the server and its answer
  ansible.builtin.debug:
    msg:
      model: "{{ __serving_result.message }}"
      url: "{{ __serving_result.url }}"
      prediction: "{{ __serving_answer.job.outputs | default({}) }}"
