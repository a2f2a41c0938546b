"""The account that docs/awx.md has its readers make."""

import re
import shlex

from support.api import api
from support.tasks import COLLECTION

AWX = COLLECTION / "docs" / "awx"


def awx_credential(namespace, folder):
    """Runs the guide's own commands in this namespace, and returns the variables that AWX's credential sets."""
    commands = re.findall(r"^ +kubectl --namespace ml (.*)", AWX.with_suffix(".md").read_text(), re.MULTILINE)
    printed = [
        namespace.kubectl(*(COLLECTION / word if word.startswith("docs/") else word for word in shlex.split(command)))
        for command in commands
    ]
    (folder / "ca.crt").write_text(namespace.get("configmap", "kube-root-ca.crt")["data"]["ca.crt"])
    return {
        "K8S_AUTH_HOST": api().url,
        "K8S_AUTH_API_KEY": printed[-1].strip(),
        "K8S_AUTH_VERIFY_SSL": "True",
        "K8S_AUTH_SSL_CA_CERT": str(folder / "ca.crt"),
    }
