---
- name: Prepare job | {{ 'See whether it would run' if __dataset_is_trial else 'Prepare the data' }}
  kubetrain.core.batch_job: # noqa: args[module]
    name: "{{ __dataset_prepare_job }}"
    namespace: "{{ __dataset_load.claim.namespace }}"
    # In check mode, the load has only previewed a new namespace.
    create_namespace: "{{ ansible_check_mode }}"
    formerly: tfjob
    # A claim that was made anew has lost the prepared data, although its sources are the same.
    run_key: "{{ __dataset_load.digest }} {{ __dataset_load.claim.uid }} {{ dataset_prepare.run_key | default('') }}"
    data:
      - claim: "{{ __dataset_load.claim.name }}"
        path: "{{ dataset_mount_path }}"
    replace: finished
    rerun: failed
    wait: true
    _options: "{{ __dataset_placement | kubetrain.core.task_options | combine(__dataset_prepare_options) }}"
  vars:
    __dataset_placement: {node_selector: "{{ dataset_node_selector }}", tolerations: "{{ dataset_tolerations }}"}
    __dataset_prepare_options: "{{ dataset_prepare | dict2items | rejectattr('key', 'in', ['name', 'run_key']) | items2dict }}"
  register: __dataset_prepare
  changed_when: not __dataset_is_trial and __dataset_prepare is changed
