---
- name: Read the module defaults that go into the digest
  kubetrain.core.dataset_defaults:
    options: {batch_job: "{{ __dataset_deciding_options }}"}
  register: __dataset_module
  no_log: true
  when: dataset_prepare is truthy

- name: Load the data onto the claim
  kubetrain.core.pvc_data: # noqa: args[module]
    name: "{{ dataset_claim }}"
    sources: "{{ dataset_sources }}"
    # Never from a default: one that lets jobs take over a name gives no consent to change data under them.
    force: "{{ dataset_force }}"
    _options: "{{ __dataset_unless_blank | kubetrain.core.task_options }}"
  vars:
    __dataset_unless_blank:
      namespace: "{{ dataset_namespace or '' }}"
      create_namespace: "{{ dataset_create_namespace | bool or '' }}"
      size: "{{ dataset_size or '' }}"
      storage_class: "{{ dataset_storage_class or '' }}"
      access_modes: "{{ dataset_access_modes }}"
      verify: "{{ dataset_verify | bool or '' }}"
      helper_pod: "{{ dataset_helper_pod }}"
      node_selector: "{{ dataset_node_selector }}"
      tolerations: "{{ dataset_tolerations }}"
  register: __dataset_load

- name: Refuse to prepare again under a job
  when: dataset_prepare is truthy and __dataset_readers is truthy and not __dataset_is_unprepared
  block:
    - name: Try the prepare step
      ansible.builtin.import_tasks: prepare_job.yml
      check_mode: true
      diff: false
      vars: {__dataset_is_trial: true}

    - name: Refuse a prepare step that would run
      ansible.builtin.fail:
        msg: >-
          The data on claim {{ dataset_claim }} is not prepared again while {{ __dataset_readers | join(', ') }} uses it.
          Let its job finish or remove it, or set dataset_force: true.
      when: __dataset_prepare.action == 'replaced' or (__dataset_prepare.action == 'created' and not __dataset_is_new_data)

- name: Prepare the data, and note that on the claim
  when: dataset_prepare is truthy
  block:
    - name: Prepare the data
      ansible.builtin.import_tasks: prepare_job.yml
      vars: {__dataset_is_trial: false}
  # After a wait_timeout too: the step goes on, and the next run would not know that it was started again.
  always:
    - name: Note on the claim that this step has prepared it
      kubetrain.core.pvc_data:
        name: "{{ __dataset_load.claim.name }}"
        namespace: "{{ __dataset_load.claim.namespace }}"
        sources: []
        labels: "{{ __dataset_noted.labels }}"
        size: "{{ omit }}"
        storage_class: "{{ omit }}"
        access_modes: "{{ omit }}"
      when: not ansible_check_mode and __dataset_prepare.job | default({}) is truthy and __dataset_noted.labels is truthy
      changed_when: false
      diff: false

- name: Publish the digest
  ansible.builtin.set_fact:
    dataset_result:
      digest: "{{ __dataset_noted.digest if dataset_prepare else __dataset_load.digest }}"
      data_digest: "{{ __dataset_load.digest }}"
      claim: "{{ __dataset_load.claim.name }}"
      namespace: "{{ __dataset_load.claim.namespace }}"
      changed: "{{ __dataset_load is changed or __dataset_prepare is changed }}"
      outputs: "{{ __dataset_prepare.job.outputs | default({}, true) }}"
