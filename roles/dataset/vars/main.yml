---
# A claim's name may hold dots, start with a digit, or be too long for a job's.
__dataset_prepare_name: >-
  {{ dataset_claim if dataset_claim is match('[a-z][-a-z0-9]{0,34}$') else 'data-' ~ (dataset_claim | hash('sha256'))[:10] }}-prepare
__dataset_prepare_job: "{{ dataset_prepare.name | default(__dataset_prepare_name, true) }}"

# A server reads its model, and not the data.
__dataset_users: >-
  {{ [] if dataset_force | bool
     else __dataset_load.in_use_by | rejectattr('job', 'eq', __dataset_prepare_job) | rejectattr('server', 'defined') | list }}
__dataset_readers: >-
  {{ __dataset_users | map(attribute='pod') | select | list
     + __dataset_users | rejectattr('pod') | map(attribute='job') | map('regex_replace', '^', 'job ') | list }}

# A step's first run rewrites nothing, so it may go on under a job. The step's own job may have been deleted, so only the
# claim can tell: by its labels, or, if it has none of ours, by all the sources being new on it.
__dataset_since_label: kubetrain.io/since
__dataset_prepared_label: prepared.kubetrain.io/{{ __dataset_prepare_job }}
__dataset_is_unprepared: "{{ __dataset_since_label in __dataset_load.claim.labels and __dataset_prepared_label not in __dataset_load.claim.labels }}"
__dataset_is_new_data: >-
  {{ __dataset_prepared_label not in __dataset_load.claim.labels and __dataset_load.sources | map(attribute='changed') | unique | list == [true] }}

__dataset_noted: >-
  {{ __dataset_prepare | kubetrain.core.dataset_digest(
       labels=__dataset_load.claim.labels, label=__dataset_prepared_label, is_unprepared=__dataset_is_unprepared | bool,
       options=__dataset_step, basis=__dataset_recipe) }}

# The basis of the digest. Any change to its form would train users' models again.
__dataset_deciding_options: [image, command, args, working_dir, env, config_files]
__dataset_step: "{{ __dataset_module.defaults.batch_job | combine(dataset_prepare) }}"
__dataset_recipe:
  - "{{ __dataset_load.digest }}"
  - "{{ dataset_mount_path }}"
  - "{{ ['image', 'command', 'args', 'working_dir', 'env', 'run_key'] | map('extract', __dataset_step) | map('default', '', true) | list }}"
  - "{{ __dataset_config_files.values() | list }}"
  - "{{ query('ansible.builtin.file', *__dataset_config_files, rstrip=false) | map('hash', 'sha256') | list if __dataset_config_files else [] }}"
__dataset_config_files: "{{ __dataset_step.config_files | default({}, true) }}"
