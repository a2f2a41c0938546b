"""Two playbooks build the same inputs at once, and get different digests."""

import json
import os
import shlex

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._image.discovery import find_engine
from support.loader_process import program


@pytest.mark.parametrize("step", ["build", "push"])
def test_the_image_that_reached_the_registry_first_keeps_its_tag(tasks, registry, context, tmp_path, step):
    options = {"repository": f"{registry.host}/ml/pets", "context": str(context)}
    rivals = tasks.ok("container_image", **options)["digest"]
    (context / "train.py").write_text("print('another digest')\n")
    tag = tasks.ok("container_image", check=True, **options)["tags"][0]

    # An engine during whose step the rival's push ends.
    manifest, engine = registry.blob(rivals), find_engine(os.environ["KUBETRAIN_IMAGE_ENGINE"], os.environ, print)
    kind = json.loads(manifest).get("mediaType", "application/vnd.oci.image.manifest.v1+json")
    (tmp_path / "manifest").write_bytes(manifest)
    put = [str(program("curl")), "-fsS", "--noproxy", "*", "-T", str(tmp_path / "manifest")]
    put += ["-H", f"Content-Type: {kind}", f"http://{registry.host}/v2/ml/pets/manifests/{tag}"]
    slow = tmp_path / "bin" / engine.name
    slow.parent.mkdir()
    slow.write_text(
        f'#!/bin/sh\nif [ "$1" = {step} ]; then {shlex.join(put)} && sleep 3 || exit; fi\n'
        f'PATH={shlex.quote(os.environ["PATH"])} exec {shlex.quote(str(engine.program))} "$@"\n'
    )
    slow.chmod(0o755)

    built = tasks.ok("container_image", environment={"PATH": f"{slow.parent}:{os.environ['PATH']}"}, **options)

    assert (built["digest"], registry.tags("ml/pets")[tag]) == (rivals, rivals)
    assert tasks.ok("container_image", force=True, **options)["digest"] != rivals
