#!/usr/bin/python
# Copyright: kubetrain.core maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: container_image
short_description: Build and push a container image unless the registry has it
version_added: 1.0.0
description:
  - Takes a fingerprint of the build context, the Containerfile, O(build_args), O(target) and O(platform), and looks in
    the registry for the tag C(inputs-FINGERPRINT). Only when that is missing does it build and push.
  - Of tasks that build the same inputs at once, the first to finish its push keeps the tag, and the others return its
    digest. Pushes that end within half a second of each other can still return two.
  - With O(source), copies an image from one registry or repository to another instead.
  - Looking up, tagging and copying use the registry's API, and need no container engine.
author: kubetrain.core maintainers (!UNKNOWN)
requirements:
  - Docker 20.10 or later, Podman 4 or later, or Buildah 1.28 or later, when there is something to build
attributes:
  check_mode:
    description: Reads the registry, and builds, copies and tags nothing.
    support: full
  diff_mode:
    description: Shows the tags that are made or moved.
    support: full
options:
  repository:
    description:
      - Where the image goes, such as V(registry.example.com/ml/pets). A tag in it is added to O(tags).
      - A name without a registry is on Docker Hub.
    type: str
    required: true
  tags:
    description:
      - Further tags to point at the image. They never cause a build.
      - A copy with no tags keeps the tag of O(source).
    type: list
    elements: str
    default: []
  context:
    description:
      - The folder to build. Give this or O(source).
      - A relative path is found as M(ansible.builtin.copy) finds its source. On a remote host, it is a folder there.
      - Files that match C(.containerignore) or, failing that, C(.dockerignore) are left out, whatever the engine.
        An ignore file named after the Containerfile, such as C(Dockerfile.training.dockerignore), comes first.
      - Times and owners do not count. Files reach the engine with mode C(0644), or C(0755) when executable.
    type: path
  containerfile:
    description:
      - The file to build, absolute or relative to O(context).
      - The default is C(Containerfile) or, failing that, C(Dockerfile).
    type: path
  build_args:
    description:
      - Values for C(ARG) instructions. A null value leaves the Containerfile's default.
      - They can be read from the image, so give passwords as O(build_secrets).
    type: dict
    default: {}
  build_secrets:
    description:
      - Files that C(RUN --mount=type=secret,id=ID) can read, and that no layer holds.
      - They are not part of the fingerprint, so a new token builds nothing.
      - Docker 23 and later need the buildx plugin for them.
    type: list
    elements: dict
    default: []
    suboptions:
      id:
        description: The name that the Containerfile uses.
        type: str
        required: true
      src:
        description: The file that holds the secret. If it is in O(context), it is left out of the context.
        type: path
      content:
        description: The secret itself.
        type: str
  target:
    description: The stage of the Containerfile to build.
    type: str
  platform:
    description:
      - The platform to build for, such as V(linux/amd64).
      - The default is that of the nodes of O(cluster), and V(linux/amd64) where they are mixed. An image that the
        registry has is kept unless the nodes show that it cannot run; one for amd64 is always kept.
      - Where the nodes cannot be listed, the default is this machine's platform, or V(linux/amd64) if the API server's
        is another. On a machine that is not amd64, a warning says so.
    type: str
  cluster:
    description:
      - How to reach the cluster that decides the default O(platform). It takes the connection options of
        M(kubetrain.core.tfjob), such as C(kubeconfig) and C(context).
      - The default is the module defaults of C(group/kubetrain.core.all), then the same variables and files as there.
    type: dict
    default: {}
    version_added: 1.1.0
  pull:
    description:
      - When building, fetch the base images again even if the engine has them.
      - A newer base image alone causes no build. Name it by digest, or use O(force).
    type: bool
    default: false
  force:
    description: Build without the engine's cache, and push, even if the registry has the image. The digest changes.
    type: bool
    default: false
  engine:
    description:
      - What to build with.
      - V(auto) takes the one that E(KUBETRAIN_IMAGE_ENGINE) names or, failing that, the first of Docker, Podman and
        Buildah that works. Docker without BuildKit comes after the others.
    type: str
    choices: [auto, docker, podman, buildah]
    default: auto
  source:
    description: An image in a registry to copy to O(repository), with all its platforms and the same digest.
    type: str
  username:
    description:
      - The login for the registry of O(repository).
      - The default is what C(docker login), C(podman login) or a credential helper has stored.
    type: str
  password:
    description: The password or token for O(username). It is not stored.
    type: str
  logins:
    description: Logins for other registries, such as that of a base image or of O(source).
    type: list
    elements: dict
    default: []
    suboptions:
      registry:
        description: Host name, with the port if there is one.
        type: str
        required: true
      username:
        description: The user.
        type: str
        required: true
      password:
        description: The password or token.
        type: str
        required: true
  validate_certs:
    description:
      - V(false) accepts any certificate, or plain HTTP. A registry on C(localhost) is always treated so.
      - Docker takes this setting, and O(ca_cert), from its daemon's configuration instead.
    type: bool
    default: true
  ca_cert:
    description: A PEM file with further authorities to trust for the registries.
    type: path
"""

EXAMPLES = r"""
- name: Build the trainer if it has changed
  kubetrain.core.container_image:
    repository: registry.example.com/ml/pets
    context: trainer
    build_args:
      BASE_IMAGE: docker.io/tensorflow/tensorflow:2.17.0-gpu
    build_secrets:
      - id: pip_conf
        src: ~/.config/pip/pip.conf
    username: ci
    password: "{{ registry_password }}"
  register: trainer

- name: Promote it to another registry
  kubetrain.core.container_image:
    source: "{{ trainer.reference }}"
    repository: production.example.com/ml/pets
    tags: [stable]
"""

RETURN = r"""
action:
  description: What was done, or in check mode would be.
  returned: success
  type: str
  choices: [none, built, copied, tagged]
reference:
  description: The image by digest, for a job's C(image). In check mode, an image that is yet to be built is by tag.
  returned: success
  type: str
  sample: registry.example.com/ml/pets@sha256:7d865e959b2466918c9863afca942d0fb89d7c9ac0c99bafc3749504ded97730
repository:
  description: The repository's full name.
  returned: success
  type: str
  sample: docker.io/example/pets
digest:
  description: The digest of the image's manifest. Null in check mode when the image is yet to be built.
  returned: success
  type: str
tags:
  description: The tags that this task keeps on the image. For a build, the first is its fingerprint.
  returned: success
  type: list
  elements: str
  sample: [inputs-9f2c1d0b7a6e45388c1f0d2b3a4e5f60, stable]
"""

from ..module_utils._core.entry import run_module
from ..module_utils._image.converge import OPERATION


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
