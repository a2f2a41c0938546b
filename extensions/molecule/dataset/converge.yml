---
- name: Load and prepare a data set
  hosts: localhost
  gather_facts: false
  roles:
    - role: kubetrain.core.dataset
      dataset_claim: labels
      dataset_namespace: molecule-dataset
      dataset_size: 1Gi
      dataset_sources:
        - {src: labels.txt, dest: raw/}
        - {content: "bird\n", dest: raw/more.txt}
      dataset_prepare:
        image: "{{ lookup('ansible.builtin.env', 'KUBETRAIN_TEST_IMAGE') }}"
        command: [sh, /scripts/prepare.sh]
        config_files: {prepare.sh: /scripts/prepare.sh}
