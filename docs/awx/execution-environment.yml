---
# From the repository's root:
#   make build
#   ansible-builder build --file docs/awx/execution-environment.yml --context dist/context --tag kubetrain-ee
version: 3

images:
  base_image:
    name: quay.io/centos/centos:stream9

dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core
  ansible_runner:
    package_pip: ansible-runner
  galaxy:
    collections:
      - name: collections/kubetrain-core-1.1.0.tar.gz
        type: file

additional_build_files:
  - src: ../../dist/kubetrain-core-1.1.0.tar.gz
    dest: collections
