---
- name: Smoke | Run a job on one GPU
  kubetrain.core.batch_job: # noqa: args[module]
    name: gpu-smoke-{{ (__gpu_node_name | hash('sha256'))[:12] }}
    formerly: tfjob
    image: "{{ gpu_node_smoke_image }}"
    command: "{{ gpu_node_smoke_command }}"
    gpus: 1
    runtime_class: nvidia
    tolerations: [all]
    pod_template: "{{ __gpu_node_smoke_placement }}"
    run_key: "{{ __gpu_node_found.host.packages | to_json(sort_keys=true) | hash('sha256') }}"
    backoff_limit: 0
    replace: always
    rerun: failed
    wait: true
    wait_timeout: "{{ gpu_node_wait_timeout }}"
    _options: "{{ __gpu_node_unless_empty | kubetrain.core.task_options }}"
  delegate_to: "{{ gpu_node_kubernetes_host }}"
  become: false
  vars:
    __gpu_node_unless_empty:
      namespace: "{{ gpu_node_smoke_namespace }}"
      image_pull_secrets: "{{ gpu_node_image_pull_secrets }}"
    __gpu_node_smoke_placement:
      spec:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchFields: [{key: metadata.name, operator: In, values: ["{{ __gpu_node_name }}"]}]
