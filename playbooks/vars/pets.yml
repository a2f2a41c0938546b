---
# What train_pets.yml derives from its variables.
__pipeline_prefix: pets
__pipeline_module: tfjob

__pipeline_own_job:
  name: "{{ pets_name }}"
  namespace: "{{ dataset_result.namespace }}"
  image: "{{ __pets_image }}"
  image_pull_secrets: "{{ pets_image_pull_secrets }}"
  run_key: "{{ dataset_result.digest }}"
  # Without a path this mounts nothing: it only keeps the job from starting on another pipeline's data.
  data: [{claim: "{{ pets_claim }}", digest: "{{ dataset_result.data_digest }}"}]
  command: [python3, train.py, --pipeline-config, "{{ pets_pipeline_config_path }}", --train-dir, "{{ __pets_train_dir }}"]
  chief: {gpus: "{{ 0 if pets_workers | int else pets_gpus }}", pod_template: "{{ __pets_claim_mount }}"}
  ps: {replicas: "{{ pets_parameter_servers }}"}
  worker: {replicas: "{{ pets_workers }}", gpus: "{{ pets_gpus }}"}
  log_dir: "{{ pets_mount_path }}"
  helper_pod: "{{ __pipeline_helper_pod }}"
  backoff_limit: "{{ pets_backoff_limit }}"
  replace: "{{ pets_replace }}"
  rerun: "{{ pets_rerun }}"
  wait: true

__pets_prepare:
  image: "{{ __pets_image }}"
  image_pull_secrets: "{{ pets_image_pull_secrets }}"
  command: [python3, prepare.py, --pipeline-config, "{{ pets_pipeline_config_path }}"]

__pets_fetch:
  name: "{{ pets_claim }}"
  namespace: "{{ dataset_result.namespace }}"
  path: "{{ pets_train_dir | relpath(pets_mount_path) }}/{{ pets_training.job.run_name }}/export"
  dest: "{{ pets_results | expanduser | realpath }}"
  version_key: "{{ pets_training.job.uid }}"
  helper_pod: "{{ __pipeline_helper_pod }}"

__pets_official_sources:
  - url: https://thor.robots.ox.ac.uk/~vgg/data/pets/images.tar.gz
    checksum: sha256:67195c5e1c01f1ab5f9b6a5d22b8c27a580d896ece458917e61d459337fa318d
    extract: true
    replace: true
  - url: https://thor.robots.ox.ac.uk/~vgg/data/pets/annotations.tar.gz
    checksum: sha256:52425fb6de5c424942b7626b428656fcbd798db970a937df61750c0f1d358e91
    extract: true
    replace: true

# realpath makes a relative path start at the user's working folder, not at the installed collection.
__pets_folder_sources:
  - src: "{{ pets_data | expanduser | realpath }}/images.tar.gz"
    extract: true
    replace: true
  - src: "{{ pets_data | expanduser | realpath }}/annotations.tar.gz"
    extract: true
    replace: true

__pets_pipeline_source:
  content: "{{ lookup('ansible.builtin.template', pets_pipeline_template | expanduser | realpath) }}"
  dest: "{{ pets_pipeline_config_path | relpath(pets_mount_path) }}"

# Anywhere else, the model would be lost with its pod.
__pets_train_dir: >-
  {{ undef('pets_train_dir must lie below pets_mount_path') if (pets_train_dir | relpath(pets_mount_path)).split('/')[0] == '..'
     else pets_train_dir }}

__pets_image: "{{ pets_image or image_result.reference }}"

# The job's `data` would mount the claim in every pod. With the chief alone, ReadWriteOnce serves on any number of nodes.
__pets_claim_mount:
  spec:
    volumes: [{name: pets, persistentVolumeClaim: {claimName: "{{ pets_claim }}"}}]
    containers: [{volumeMounts: [{name: pets, mountPath: "{{ pets_mount_path }}"}]}]

__serving_training: "{{ pets_training.job | default({}) }}"
__serving_model: {claim: "{{ pets_claim }}", path: "{{ __pets_fetch.path }}/model"}
__serving_metric: iou
__serving_sample:
  args: [--pictures=/pictures]
  data: [{claim: "{{ pets_claim }}", path: /pictures, sub_path: images, read_only: true}]
