---
# Trains a small model with elastic Horovod. Safe to run again; with another elastic_workers it resizes the running job.
#
#   ansible-playbook kubetrain.core.train_elastic -e elastic_registry=registry.example.com/me
#
# docs/elastic.md describes each variable.
- name: Train on a changing number of workers
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    elastic_name: elastic-training
    elastic_namespace: ""
    elastic_registry: "{{ lookup('env', 'KUBETRAIN_REGISTRY') or undef('Set elastic_registry, or elastic_image to a ready image') }}"
    elastic_image: ""
    elastic_image_pull_secrets: []
    elastic_base_image: docker.io/horovod/horovod{{ '' if elastic_gpus | int else '-cpu' }}:0.28.1
    elastic_trainer: "{{ playbook_dir }}/files/elastic"
    elastic_workers: ""
    elastic_min_workers: 1
    elastic_max_workers: 9
    elastic_gpus: 0
    elastic_steps: 600
    elastic_args: [--pause, "0.2"]
    elastic_claim: ""
    elastic_interface: eth0
    elastic_replace: finished
    elastic_rerun: never
    elastic_wait_for: finished

  roles:
    - role: kubetrain.core.image
      when: elastic_image is falsy
      image_repository: "{{ elastic_registry }}/elastic"
      image_context: "{{ elastic_trainer | expanduser | realpath }}"
      image_build_args: {BASE_IMAGE: "{{ elastic_base_image }}"}

  tasks:
    - name: Look for the job, which keeps its size unless one is given
      kubetrain.core.job_info:
        names: ["{{ elastic_name }}"]
        namespace: "{{ elastic_namespace }}"
        kind: etjob
      register: __elastic_found

    - name: Train
      kubetrain.core.etjob:
        name: "{{ elastic_name }}"
        namespace: "{{ elastic_namespace }}"
        image: "{{ elastic_image or image_result.reference }}"
        image_pull_secrets: "{{ elastic_image_pull_secrets }}"
        workers: "{{ elastic_workers if elastic_workers != '' else omit if __elastic_is_live else __elastic_first_size }}"
        min_workers: "{{ elastic_min_workers }}"
        max_workers: "{{ elastic_max_workers }}"
        gpus: "{{ elastic_gpus }}"
        data: "{{ {elastic_claim: '/models'} if elastic_claim else {} }}"
        command: >-
          horovodrun
          -np $((workers * KUBETRAIN_SLOTS))
          --min-np $((minWorkers * KUBETRAIN_SLOTS))
          --max-np $((maxWorkers * KUBETRAIN_SLOTS))
          --host-discovery-script /usr/local/bin/discover_hosts.sh
          --blacklist-cooldown-range 10 100
          --network-interface {{ elastic_interface | quote }}
          python3 train.py "$@"
        args: "{{ ['--steps', elastic_steps] + (['--model-dir', '/models'] if elastic_claim else []) + elastic_args }}"
        replace: "{{ elastic_replace }}"
        rerun: "{{ elastic_rerun }}"
        wait: true
        wait_for: "{{ elastic_wait_for }}"
      vars:
        __elastic_is_live: "{{ __elastic_found.jobs | rejectattr('phase', 'in', ['Succeeded', 'Failed']) | list | length > 0 }}"
        __elastic_first_size: "{{ [elastic_min_workers | int, [2, elastic_max_workers | int] | min] | max }}"
      register: elastic_training
