---
# Trains a pet detector on the cluster that the kubeconfig names, and brings the model back. Safe to run again.
#
#   ansible-playbook kubetrain.core.train_pets -e pets_registry=registry.example.com/me
#
# docs/pets.md describes each variable.
- name: Train the pet detector
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    pets_name: pets
    pets_namespace: ""
    pets_registry: "{{ lookup('env', 'KUBETRAIN_REGISTRY') or undef('Set pets_registry, or pets_image to a ready image') }}"
    pets_image: ""
    pets_image_pull_secrets: []
    pets_base_image: docker.io/tensorflow/tensorflow:2.20.0{{ '-gpu' if pets_gpus | int else '' }}
    pets_trainer: "{{ playbook_dir }}/files/pets"
    pets_data: ""
    pets_sources: "{{ __pets_folder_sources if pets_data else __pets_official_sources }}"
    pets_claim: pets-pvc
    pets_claim_size: 5Gi
    pets_mount_path: /pets_data
    pets_pipeline_template: "{{ playbook_dir }}/templates/pets_pipeline.config.j2"
    pets_pipeline_config_path: "{{ pets_mount_path }}/pipeline.config"
    pets_train_dir: "{{ pets_mount_path }}/train"
    pets_steps: 1000
    pets_gpus: 0
    pets_parameter_servers: 1
    pets_workers: 1
    pets_backoff_limit: 3
    pets_replace: finished
    pets_rerun: never
    pets_results: results/pets
  vars_files:
    - vars/pets.yml

  roles:
    - role: kubetrain.core.image
      when: pets_image is falsy
      image_repository: "{{ pets_registry }}/pets"
      image_context: "{{ pets_trainer | expanduser | realpath }}"
      image_build_args: {BASE_IMAGE: "{{ pets_base_image }}"}

    - role: kubetrain.core.dataset
      dataset_claim: "{{ pets_claim }}"
      dataset_namespace: "{{ pets_namespace }}"
      dataset_size: "{{ pets_claim_size }}"
      dataset_mount_path: "{{ pets_mount_path }}"
      dataset_sources: "{{ pets_sources + [__pets_pipeline_source] }}"
      dataset_prepare:
        image: "{{ __pets_image }}"
        image_pull_secrets: "{{ pets_image_pull_secrets }}"
        command: [python3, prepare.py, --pipeline-config, "{{ pets_pipeline_config_path }}"]

  tasks:
    - name: Train
      kubetrain.core.tfjob:
        name: "{{ pets_name }}"
        namespace: "{{ dataset_result.namespace }}"
        image: "{{ __pets_image }}"
        image_pull_secrets: "{{ pets_image_pull_secrets }}"
        run_key: "{{ dataset_result.digest }}"
        command: [python3, train.py, --pipeline-config, "{{ pets_pipeline_config_path }}", --train-dir, "{{ __pets_train_dir }}"]
        chief: {gpus: "{{ 0 if pets_workers | int else pets_gpus }}", pod_template: "{{ __pets_claim_mount }}"}
        ps: {replicas: "{{ pets_parameter_servers }}"}
        worker: {replicas: "{{ pets_workers }}", gpus: "{{ pets_gpus }}"}
        backoff_limit: "{{ pets_backoff_limit }}"
        replace: "{{ pets_replace }}"
        rerun: "{{ pets_rerun }}"
        wait: true
      register: pets_training

    - name: Fetch the model, its metrics and a picture of its predictions
      kubetrain.core.pvc_fetch:
        name: "{{ pets_claim }}"
        namespace: "{{ dataset_result.namespace }}"
        path: "{{ pets_train_dir | relpath(pets_mount_path) }}/{{ pets_training.job.run_name }}/export"
        dest: "{{ pets_results | expanduser | realpath }}"
        version_key: "{{ pets_training.job.uid }}"
      when: pets_training.job.phase == 'Succeeded'
