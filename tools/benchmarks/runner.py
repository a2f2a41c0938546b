"""What the runner adds to a command, as processes on this machine."""

import os
import re
import subprocess
import sys

from ansible_collections.kubetrain.core.plugins.module_utils._pods.runner import with_runner
from support.pods import as_started

from .harness import Row, medians

LOG_MEGABYTES = 500
#: In blocks of 8 KiB, as Python's buffer gives them.
LOGGER = f"""import os
block = (b"step 1200 | loss 0.4312 | lr 3.0e-04 | the quick epoch has half to go\\n" * 120)[:8192]
for _ in range({LOG_MEGABYTES} * 10**6 // len(block)): os.write(1, block)"""
PARENT = "import os; print(open(f'/proc/{os.getppid()}/status').read())"
SECRETS = {"HF_TOKEN": "hf_" + "Zq3" * 11, "AWS_SECRET_ACCESS_KEY": "wJ4/" * 10, "PGPASSWORD": "s3cret-word"}


def starter(command, secrets=(), wrapped=True):
    """A function that runs the command as its container would."""
    env = [{"name": name, "valueFrom": {"secretKeyRef": {"name": "keys", "key": name}}} for name in secrets]
    pod = {"spec": {"containers": [{"command": command, "env": env}]}}
    words, _ = as_started(with_runner(pod) if wrapped else pod)
    variables = {**os.environ, **SECRETS}
    return lambda stdout=subprocess.DEVNULL: subprocess.run(words, env=variables, stdout=stdout, check=True).stdout


def overhead(_folder):
    for title, command in {"a list": [sys.executable, "-Sc", "pass"], "a script": ["sh", "-c", "true"]}.items():
        times = medians({"ours": starter(command, SECRETS), "bare": starter(command, wrapped=False)}, repeats=31)
        ours, bare = (times[name] * 1000 for name in ("ours", "bare"))
        yield Row(
            f"Start and end {title}", f"{ours:.0f} ms", f"{bare:.0f} ms bare", "under 50 ms more", ours < bare + 50
        )

    status = starter([sys.executable, "-Sc", PARENT], SECRETS)(subprocess.PIPE)
    megabytes = int(re.search(rb"VmRSS:\s*(\d+)", status)[1]) * 1024 / 1e6
    yield Row("The runner's resident memory", f"{megabytes:.1f} MB", "", "under 15 MB", megabytes < 15)

    logger = [sys.executable, "-Sc", LOGGER]
    speed = LOG_MEGABYTES / medians({"ours": starter(logger, SECRETS)})["ours"]
    yield Row(f"A log with {len(SECRETS)} secrets to mask", f"{speed:.0f} MB/s", "", "over 100 MB/s", speed > 100)
