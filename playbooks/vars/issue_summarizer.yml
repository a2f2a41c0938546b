---
# What train_issue_summarizer.yml derives from its variables.
__pipeline_prefix: summarizer
__pipeline_module: tfjob

__pipeline_own_job:
  name: "{{ summarizer_name }}"
  namespace: "{{ summarizer_namespace }}"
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
  data: "{{ [] if summarizer_input_bucket else [{'claim': summarizer_claim, 'path': '/data', 'digest': dataset_result.data_digest}] }}"
  gcs_credentials: "{{ __summarizer_credentials if summarizer_input_bucket else {} }}"
  env: "{{ summarizer_env }}"
  gpus: "{{ summarizer_gpus }}"
  helper_pod: "{{ __pipeline_helper_pod }}"
  backoff_limit: "{{ summarizer_backoff_limit }}"
  replace: "{{ summarizer_replace }}"
  rerun: "{{ summarizer_rerun }}"
  wait: true

__summarizer_image: "{{ summarizer_image or image_result.reference }}"

__summarizer_source:
  url: "{{ summarizer_data if '://' in summarizer_data else omit }}"
  src: "{{ omit if '://' in summarizer_data else summarizer_data | expanduser | realpath }}"
  checksum: "{{ summarizer_data_checksum or omit }}"
  dest: github-issues # The trainer tells a zip from a CSV file by its content, and reads it without unpacking.

# With no source at all, the digest would cover whatever else is loaded onto the claim, and that would train again.
__summarizer_sample_note:
  content: "sample-issues.csv is generated.\n"
  dest: sample-issues.txt

__summarizer_make_sample:
  image: "{{ __summarizer_image }}"
  image_pull_secrets: "{{ summarizer_image_pull_secrets }}"
  command: [python3, sample.py, /data/sample-issues.csv]

__summarizer_input: >-
  {{ 'gs://' ~ summarizer_input_bucket | regex_replace('^gs://|/+$', '') ~ '/' ~ summarizer_input_path
     if summarizer_input_bucket else '/data/github-issues' if summarizer_data else '/data/sample-issues.csv' }}

__summarizer_output: >-
  {{ 'gs://' ~ summarizer_output_bucket | regex_replace('^gs://|/+$', '')
     if summarizer_input_bucket else '/data' }}/{{ summarizer_output_path }}

__summarizer_credentials:
  secret: user-gcp-sa
  key: user-gcp-sa.json
  content: "{{ lookup('ansible.builtin.file', summarizer_key_file | expanduser | realpath) | string if summarizer_key_file else omit }}"

__serving_training: "{{ summarizer_training.job | default({}) }}"
__serving_model: "{{ __summarizer_kept.job.output }}"
__serving_metric: f1
__serving_sample:
  args: ["--body={{ __serving_training.outputs.example_body }}"]
  data: []

__summarizer_models_claim:
  name: "{{ summarizer_claim }}"
  namespace: "{{ summarizer_namespace }}"
  size: "{{ summarizer_claim_size }}"

__summarizer_keep:
  name: "{{ summarizer_name[:48] }}-model"
  run_key: "{{ __serving_training.run_name }}"
  command: [python3, /serving/keep.py, "{{ __summarizer_output }}"]
  env: "{{ summarizer_env }}"
  data: "{{ [] if summarizer_input_bucket else [{'claim': summarizer_claim, 'path': '/data', 'read_only': true}] }}"
  gcs_credentials: "{{ __summarizer_credentials if summarizer_input_bucket else {} }}"
  output: {claim: "{{ summarizer_claim }}"}
