---
# What finetune_pets.yml derives from its variables.
__pipeline_prefix: finetune
__pipeline_module: torchjob

__pipeline_own_job:
  name: "{{ finetune_name }}"
  namespace: "{{ dataset_result.namespace }}"
  image: "{{ finetune_image or image_result.reference }}"
  image_pull_secrets: "{{ finetune_image_pull_secrets }}"
  run_key: "{{ dataset_result.digest }}"
  data: [{claim: "{{ finetune_claim }}", path: /data, digest: "{{ dataset_result.data_digest }}"}]
  command: "{{ __finetune_command + (['--require-gpu'] if finetune_gpus | int and finetune_gpu_check | bool else []) }}"
  nodes: "{{ finetune_nodes }}"
  gpus: "{{ finetune_gpus }}"
  helper_pod: "{{ __pipeline_helper_pod }}"
  backoff_limit: "{{ finetune_backoff_limit }}"
  replace: "{{ finetune_replace }}"
  rerun: "{{ finetune_rerun }}"
  wait: true

__finetune_command:
  - torchrun
  - train.py
  - --data=/data
  - --pretrained=/data/pretrained
  - --runs=/data/runs
  - --epochs={{ finetune_epochs }}
  - --batch-size={{ finetune_batch_size }}
  - --picture-size={{ finetune_picture_size }}
  - --frozen={{ finetune_frozen }}

__finetune_fetch:
  name: "{{ finetune_claim }}"
  namespace: "{{ dataset_result.namespace }}"
  # The attempt that succeeded names its folder, so one that outlived a lost node has no say.
  path: runs/{{ finetune_training.job.run_name }}/{{ finetune_training.job.outputs.export }}
  dest: "{{ finetune_results | expanduser | realpath }}"
  version_key: "{{ finetune_training.job.uid }}"
  helper_pod: "{{ __pipeline_helper_pod }}"

__finetune_model_source:
  url: hf://{{ finetune_model | regex_replace('^hf://') }}
  # Repositories hold the same weights in several formats.
  include: ["*.json", "*.safetensors"]
  dest: pretrained
  replace: true
  endpoint: "{{ finetune_hub_endpoint }}"
  secret: "{{ finetune_hub_secret }}"

__finetune_folder_sources:
  - {src: "{{ finetune_data | expanduser | realpath }}/images.tar.gz", extract: true, replace: true}
  - {src: "{{ finetune_data | expanduser | realpath }}/annotations.tar.gz", extract: true, replace: true}

__serving_training: "{{ finetune_training.job | default({}) }}"
__serving_model: {claim: "{{ finetune_claim }}", path: "{{ __finetune_fetch.path }}/model"}
__serving_metric: accuracy
__serving_sample:
  args: [--pictures=/pictures]
  data: [{claim: "{{ finetune_claim }}", path: /pictures, sub_path: images, read_only: true}]
