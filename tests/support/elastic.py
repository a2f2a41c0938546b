"""Looks into a native elastic job the way its launcher does."""

import shlex

import yaml

from support.cluster import eventually
from support.fault_proxy import CUT_AFTER, CUT_BEFORE

DISCOVERY = "/usr/local/bin/discover_hosts.sh"
#: A launcher's command that goes on until `ElasticJob.end`.
UNTIL_TOLD = "trap 'exit 1' TERM; until test -s /tmp/code; do sleep 0.2; done; exit $(cat /tmp/code)"
#: Each fault, and whether the playbook dies of it.
FAULTS = [(CUT_BEFORE, True), (CUT_AFTER, True), *((fault, False) for fault in (CUT_AFTER, 429, 500, 401, 410))]
#: The command of Arena's guide to elastic jobs, as a playbook would fold it.
DOCUMENT_COMMAND = yaml.safe_load(""">-
  horovodrun
  -np $((${workers}*${gpus}))
  --min-np $((${minWorkers}*${gpus}))
  --max-np $((${maxWorkers}*${gpus}))
  --host-discovery-script /usr/local/bin/discover_hosts.sh
  python /examples/elastic/tensorflow2_mnist_elastic.py
""")


class ElasticJob:
    def __init__(self, namespace, name):
        self.namespace, self.name = namespace, name

    def pods(self, role):
        return self.namespace.live_pods(f"kubetrain.io/job={self.name},kubetrain.io/role={role}")

    def uids(self, role):
        return {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in self.pods(role)}

    @property
    def launcher(self):
        (name,) = self.uids("launcher")
        return name

    def on_launcher(self, script):
        return self.namespace.sh(self.launcher, script, "et")

    def hosts(self, count):
        """The lines of the discovery script, once they are exactly the job's `count` workers."""

        def discovered():
            lines = self.on_launcher(DISCOVERY).split()
            addresses = {pod["status"].get("podIP") for pod in self.pods("worker")}
            return len(lines) == count and {line.split(":")[0] for line in lines} == addresses and lines

        return eventually(discovered, f"{count} hosts")

    def on_workers(self, count, script):
        """What the script prints on each worker, reached by plain ssh."""
        calls = [f"ssh {line.split(':')[0]} {shlex.quote(script)}" for line in self.hosts(count)]
        return sorted(self.on_launcher("; ".join(calls)).splitlines())

    def end(self, code=0):
        self.on_launcher(f"echo {code} > /tmp/code")
