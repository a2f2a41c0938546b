# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Suspends a CronJob at its end time, which Kubernetes has no field for. Runs in a pod, on the standard library."""

from __future__ import annotations

import json
import os
import ssl
import sys
import time
import urllib.request
from typing import Any

ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
#: A schedule names no year, so the timer also starts in the years before its own.
LONGEST_WAIT = 86400
#: Early enough to stop a tick that falls on the end time itself.
MARGIN = 0.5


def call(name: str, patch: dict[str, Any] | None = None) -> Any:
    """Reads or patches a CronJob. On an error the pod fails, and Kubernetes starts another."""
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    base = f"https://{f'[{host}]' if ':' in host else host}:{os.environ['KUBERNETES_SERVICE_PORT']}"
    url = f"{base}/apis/batch/v1/namespaces/{os.environ['KUBETRAIN_NAMESPACE']}/cronjobs/{name}"
    tls = ssl.create_default_context(cafile=f"{ACCOUNT}/ca.crt")
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Many clusters' authorities predate these checks.
    with open(f"{ACCOUNT}/token", encoding="utf-8") as token:
        headers = {"Authorization": f"Bearer {token.read().strip()}", "Content-Type": "application/merge-patch+json"}
    body = json.dumps(patch).encode() if patch else None
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
    with opener.open(urllib.request.Request(url, body, headers, method="PATCH" if patch else "GET"), timeout=20) as got:
        return json.load(got)


def main(cron: str, timer: str, end_time: str, end_seconds: str) -> None:
    remaining = float(end_seconds) - MARGIN - time.time()
    if remaining > LONGEST_WAIT:
        return
    time.sleep(max(remaining, 0))
    recorded = json.loads(call(cron)["metadata"]["annotations"]["kubetrain.io/intent"])
    if recorded["intent"].get("end_time") == end_time:  # Otherwise it was moved, and another timer has taken over.
        for name in (cron, timer):
            call(name, {"spec": {"suspend": True}})


if __name__ == "__main__":
    main(*sys.argv[1:])
