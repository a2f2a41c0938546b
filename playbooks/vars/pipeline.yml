---
# What the train_* playbooks share. Each one's own file sets:
#   __pipeline_prefix      what its variables begin with
#   __pipeline_module      the module that trains
#   __pipeline_own_job     that module's options
#   __pipeline_gpu_advice  the next step when the trainer sees no GPU
__pipeline_users_job: "{{ lookup('ansible.builtin.vars', __pipeline_prefix ~ '_job') }}"
__pipeline_fixed:
  name: "{{ __pipeline_prefix }}_name"
  namespace: "{{ __pipeline_prefix }}_namespace"
  context: kubetrain_module_defaults
  kubeconfig: kubetrain_module_defaults
  host: kubetrain_module_defaults
__pipeline_job: >-
  {{ __pipeline_own_job | kubetrain.core.task_options(__pipeline_users_job, __pipeline_prefix ~ '_job', __pipeline_fixed) }}

__pipeline_helper_pod: >-
  {{ {} | kubetrain.core.task_options(lookup('ansible.builtin.vars', __pipeline_prefix ~ '_helper_pod'), __pipeline_prefix ~ '_helper_pod') }}

__pipeline_search:
  names: ["{{ lookup('ansible.builtin.vars', __pipeline_prefix ~ '_name') }}"]
  namespace: "{{ lookup('ansible.builtin.vars', __pipeline_prefix ~ '_namespace') }}"
  kind: "{{ __pipeline_module }}"

__pipeline_gpu_check: >-
  {{ __pipeline_job | kubetrain.core.gpu_check(lookup('ansible.builtin.file', 'check_gpu.py'), __pipeline_gpu_advice) }}
__pipeline_checks_gpu: >-
  {{ lookup('ansible.builtin.vars', __pipeline_prefix ~ '_gpu_check') | bool and not ansible_check_mode
     and __pipeline_gpu_check | length > 0 }}
