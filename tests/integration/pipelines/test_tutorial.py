"""Follows docs/your-own-trainer.md block by block. Only the base image and the registry are the test cluster's."""

import os
import re
import subprocess
import zipfile

import pytest
from ansible_collections.kubetrain.core.tools.cluster import ensure_image
from support.tasks import COLLECTION

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

BLOCK = re.compile(r"^(?:`(?P<file>[^`\n]+)`:\n\n)?```(?P<language>\w+)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.fixture
def blocks():
    page = (COLLECTION / "docs/your-own-trainer.md").read_text()
    page = re.sub(r"docker\.io/pytorch/pytorch:\S+", ensure_image("torch"), page)
    return list(BLOCK.finditer(page.replace("registry.example.com/me", os.environ["KUBETRAIN_REGISTRY"])))


@pytest.fixture
def shell(namespace, tmp_path, tmp_path_factory):
    """Runs a script in the reader's folder, under a context whose namespace is the test's."""
    env = {**os.environ, "KUBECONFIG": namespace.kubeconfig(tmp_path_factory.mktemp("kube")), "ANSIBLE_NOCOLOR": "1"}

    def run(script):
        done = subprocess.run(
            ["sh", "-ec", script], cwd=tmp_path, env=env, input="", capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_it_leads_from_an_empty_folder_to_a_model(blocks, shell, tmp_path):
    for block in blocks:
        if block["file"]:
            (tmp_path / block["file"]).write_text(block["text"])
        else:
            assert block["language"] == "sh"
            output = shell(block["text"])

    assert "Step 500 on 2 processes" in output
    assert float(re.search(r"Held-out accuracy ([\d.]+)", output)[1]) >= 0.9
    assert zipfile.is_zipfile(tmp_path / "results/model.pt")
    assert " changed=0 " in shell(blocks[-1]["text"])
