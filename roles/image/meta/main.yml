---
galaxy_info:
  author: kubetrain.core maintainers
  description: Build and push a container image unless the registry has it
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  galaxy_tags: [containers, registry]
dependencies: []
