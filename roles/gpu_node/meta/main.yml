---
galaxy_info:
  author: kubetrain.core maintainers
  description: Take a host from bare to schedulable NVIDIA GPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
    - name: Ubuntu
      versions: [jammy, noble]
    - name: EL
      versions: ["8", "9"]
dependencies: []
