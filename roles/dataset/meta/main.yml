---
galaxy_info:
  author: kubetrain.core maintainers
  description: Download, unpack and prepare data on a claim
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  galaxy_tags: [kubernetes, data]
dependencies: []
