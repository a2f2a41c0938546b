---
# What the TensorFlow pipelines settle before they build or load anything.
- name: Read the options
  ansible.builtin.set_fact:
    # A fact, because within the dataset role its variable has this value.
    __pipeline_loader_pod: "{{ (__pipeline_helpers | kubetrain.core.task_options(__pipeline_loader)).helper_pod }}"
  vars:
    __pipeline_helpers: {helper_pod: "{{ __pipeline_helper_pod }}"}
    __pipeline_loader: {helper_pod: "{{ dataset_helper_pod | default({}, true) }}"}
  # Evaluated so that a mistake in the job's options shows now.
  failed_when: >-
    {} | kubetrain.core.task_options(__pipeline_users_job, __pipeline_prefix ~ '_job', __pipeline_fixed) is not mapping
    or __serving_users | default({}) is not mapping
