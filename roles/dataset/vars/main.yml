---
# A claim's name may hold dots, start with a digit, or be too long for a job's.
__dataset_prepare_name: >-
  {{ dataset_claim if dataset_claim is match('[a-z][-a-z0-9]{0,34}$') else 'data-' ~ (dataset_claim | hash('sha256'))[:10] }}-prepare
__dataset_prepare_job: "{{ dataset_prepare.name | default(__dataset_prepare_name, true) }}"
__dataset_readers: >-
  {{ [] if dataset_force | bool else __dataset_load.in_use_by | rejectattr('job', 'eq', __dataset_prepare_job) | map(attribute='pod') | list }}

# What decides the prepared data. More memory or another node does not, so it is no reason to train again.
__dataset_recipe:
  - "{{ __dataset_load.digest }}"
  - "{{ dataset_mount_path }}"
  - "{{ ['image', 'command', 'args', 'working_dir', 'env', 'run_key'] | map('extract', dataset_prepare) | map('default', '', true) | list }}"
  - "{{ __dataset_config_files.values() | list }}"
  - "{{ query('ansible.builtin.file', *__dataset_config_files, rstrip=false) | map('hash', 'sha256') | list if __dataset_config_files else [] }}"
__dataset_config_files: "{{ dataset_prepare.config_files | default({}, true) }}"
