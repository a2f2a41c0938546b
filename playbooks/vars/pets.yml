---
# What train_pets.yml derives from its variables.
__pets_official_sources:
  - url: https://thor.robots.ox.ac.uk/~vgg/data/pets/images.tar.gz
    checksum: sha256:67195c5e1c01f1ab5f9b6a5d22b8c27a580d896ece458917e61d459337fa318d
    extract: true
  - url: https://thor.robots.ox.ac.uk/~vgg/data/pets/annotations.tar.gz
    checksum: sha256:52425fb6de5c424942b7626b428656fcbd798db970a937df61750c0f1d358e91
    extract: true

# realpath makes a relative path start at the user's working folder, not at the installed collection.
__pets_folder_sources:
  - src: "{{ pets_data | expanduser | realpath }}/images.tar.gz"
    extract: true
  - src: "{{ pets_data | expanduser | realpath }}/annotations.tar.gz"
    extract: true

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
