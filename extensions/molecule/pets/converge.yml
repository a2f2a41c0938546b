---
- name: Run the playbook that ships
  ansible.builtin.import_playbook: kubetrain.core.train_pets
  vars:
    pets_namespace: molecule-pets
    pets_base_image: "{{ lookup('env', 'KUBETRAIN_TENSORFLOW_IMAGE') }}"
    pets_data: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/pets-sample"
    pets_results: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/pets-results"
    pets_steps: 100
