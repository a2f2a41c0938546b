---
namespace: kubetrain
name: core
version: 1.1.0
readme: README.md
authors:
  - kubetrain.core maintainers
description: From source code and a data URL to a trained model on Kubernetes, with one playbook that is safe to run again.
license:
  - GPL-3.0-or-later
tags:
  - cloud
  - infrastructure
  - kubernetes
  - kubeflow
  - tensorflow
  - pytorch
  - gpu
# Galaxy requires an address. Replace this placeholder before publishing there.
repository: https://example.org/kubetrain/core
dependencies: {}
build_ignore:
  - .ansible
  - .ansible-lint
  - .ci
  - .github
  - .gitignore
  - .hypothesis
  - .mypy_cache
  - .pytest_cache
  - .ruff_cache
  - .sandbox
  - Makefile
  - changelogs/.plugin-cache.yaml
  - demo
  - dist
  - extensions
  - pyproject.toml
  - results
  - tests
  - tools
