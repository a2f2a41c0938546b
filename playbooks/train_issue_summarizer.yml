---
# Trains a model that writes an issue's title from its body. Safe to run again.
#
# With data and model on a claim:
#   ansible-playbook kubetrain.core.train_issue_summarizer -e summarizer_registry=registry.example.com/me
# With both in Google Cloud Storage, add:
#   -e summarizer_input_bucket=my-bucket -e summarizer_key_file=key.json
#
# docs/issue-summarizer.md describes each variable.
- name: Train the issue summarizer
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    summarizer_name: issue-summarizer
    summarizer_namespace: ""
    summarizer_registry: "{{ lookup('env', 'KUBETRAIN_REGISTRY') or undef('Set summarizer_registry, or summarizer_image to a ready image') }}"
    summarizer_image: ""
    summarizer_image_pull_secrets: []
    summarizer_base_image: docker.io/tensorflow/tensorflow:2.20.0{{ '-gpu' if summarizer_gpus | int else '' }}
    summarizer_trainer: "{{ playbook_dir }}/files/issue_summarizer"
    summarizer_data: ""
    summarizer_data_checksum: ""
    summarizer_claim: data-pvc
    summarizer_claim_size: 10Gi
    summarizer_input_bucket: ""
    summarizer_input_path: github-issues.zip
    summarizer_output_bucket: "{{ summarizer_input_bucket }}"
    summarizer_output_path: model.keras
    summarizer_key_file: ""
    summarizer_sample_size: 100000
    summarizer_epochs: 7
    summarizer_gpus: 0
    summarizer_env: {}
    summarizer_run_key: ""
    summarizer_backoff_limit: 1
    summarizer_replace: finished
    summarizer_rerun: never
  vars_files:
    - vars/issue_summarizer.yml

  roles:
    - role: kubetrain.core.image
      when: summarizer_image is falsy
      image_repository: "{{ summarizer_registry }}/issue-summarizer"
      image_context: "{{ summarizer_trainer | expanduser | realpath }}"
      image_build_args: {BASE_IMAGE: "{{ summarizer_base_image }}"}

    - role: kubetrain.core.dataset
      when: summarizer_input_bucket is falsy
      dataset_claim: "{{ summarizer_claim }}"
      dataset_namespace: "{{ summarizer_namespace }}"
      dataset_size: "{{ summarizer_claim_size }}"
      dataset_sources: "{{ [__summarizer_source if summarizer_data else __summarizer_sample_note] }}"
      dataset_prepare: "{{ {} if summarizer_data else __summarizer_make_sample }}"

  tasks:
    - name: Train
      kubetrain.core.tfjob:
        name: "{{ summarizer_name }}"
        namespace: "{{ summarizer_namespace or omit }}"
        image: "{{ __summarizer_image }}"
        image_pull_secrets: "{{ summarizer_image_pull_secrets }}"
        run_key: "{{ '' if summarizer_input_bucket else dataset_result.digest }} {{ summarizer_run_key }}"
        command:
          - python3
          - train.py
          - --input-data={{ __summarizer_input }}
          - --output-model={{ __summarizer_output }}
          - --sample-size={{ summarizer_sample_size }}
          - --epochs={{ summarizer_epochs }}
        data: "{{ omit if summarizer_input_bucket else {summarizer_claim: '/data'} }}"
        gcs_credentials: "{{ __summarizer_credentials if summarizer_input_bucket else omit }}"
        env: "{{ summarizer_env }}"
        gpus: "{{ summarizer_gpus }}"
        backoff_limit: "{{ summarizer_backoff_limit }}"
        replace: "{{ summarizer_replace }}"
        rerun: "{{ summarizer_rerun }}"
        wait: true
      register: summarizer_training

    - name: Show where the model is, and how well it does
      ansible.builtin.debug:
        var: summarizer_training.job.outputs
      when: summarizer_training.job.phase == 'Succeeded'
