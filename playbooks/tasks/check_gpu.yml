---
# TensorFlow that cannot use its GPU trains on the CPU, and succeeds. The check is a job of its own, since a change to
# the training job would train it again.
# Each module is named outright: on ansible-core 2.16, a templated name loses its module defaults.
- name: Ask whether a training would start
  check_mode: true
  diff: false
  block:
    - name: Preview the tfjob
      kubetrain.core.tfjob: # noqa: args[module]
        _options: "{{ __pipeline_job | combine({'wait': false}) }}"
      changed_when: false
      register: __pipeline_tfjob
      when: __pipeline_module == 'tfjob'

    - name: Preview the etjob
      kubetrain.core.etjob: # noqa: args[module]
        _options: "{{ __pipeline_job | combine({'wait': false}) }}"
      changed_when: false
      register: __pipeline_etjob
      when: __pipeline_module == 'etjob'

- name: Check before it does
  vars:
    __pipeline_action: "{{ (__pipeline_tfjob if __pipeline_module == 'tfjob' else __pipeline_etjob).action }}"
    # The check may need the GPU of the job that is being replaced.
    __pipeline_must_stop: "{{ __pipeline_action == 'replaced' and __pipeline_job.replace == 'always' and __pipeline_is_live }}"
    __pipeline_is_live: "{{ __pipeline_replaced.jobs | selectattr('phase', 'in', ['Pending', 'Running']) | list | length > 0 }}"
  when: __pipeline_action in ['created', 'replaced', 'resumed'] and __pipeline_job.state | default('present') == 'present'
  block:
    - name: Look at the job that it replaces
      kubetrain.core.job_info: # noqa: args[module]
        _options: "{{ __pipeline_search | kubetrain.core.task_options }}"
      register: __pipeline_replaced

    - name: Stop that tfjob
      kubetrain.core.tfjob: # noqa: args[module]
        _options: "{{ __pipeline_job | combine({'state': 'absent'}) }}"
      when: __pipeline_must_stop and __pipeline_module == 'tfjob'

    - name: Stop that etjob
      kubetrain.core.etjob: # noqa: args[module]
        _options: "{{ __pipeline_job | combine({'state': 'absent'}) }}"
      when: __pipeline_must_stop and __pipeline_module == 'etjob'

    - name: Look for a GPU from the trainer's image
      kubetrain.core.batch_job: # noqa: args[module]
        _options: "{{ __pipeline_gpu_check }}"
      # Removing a job that is to be resumed would lose its run.
      when: not (__pipeline_action == 'resumed' and __pipeline_is_live)
