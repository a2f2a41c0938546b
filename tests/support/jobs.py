"""A tfjob whose pods run until a test tells them how to end."""

import json
from dataclasses import dataclass

from support.cluster import Namespace, eventually
from support.tasks import Tasks

HOLD = "trap 'exit 143' TERM; echo started; until [ -s /tmp/exit ]; do sleep 0.3; done; exit $(cat /tmp/exit)"


def carried_pod(anchor_spec, role="worker"):
    """A role's pod template, as the supervisor of a Job with this spec carries it."""
    env = {item["name"]: item.get("value") for item in anchor_spec["template"]["spec"]["containers"][0]["env"]}
    return json.loads(env[f"KUBETRAIN_ROLE_{role.upper()}"].replace("$$", "$"))["spec"]["template"]


@dataclass
class TFJob:
    """Runs `tfjob` for the job `train`."""

    tasks: Tasks
    namespace: Namespace
    image: str

    def options(self, **options):
        return {"name": "train", "image": self.image, "command": HOLD, **options}

    def ok(self, **options):
        return self.tasks.ok("tfjob", **self.options(**options))

    def fails(self, **options):
        return self.tasks.fails("tfjob", **self.options(**options))

    def running(self, **options):
        """Its pods may run before its supervisor does, so this waits until that has recorded them."""
        job = self.ok(wait=True, wait_for="running", **options)["job"]

        def is_watched():
            notes = self.namespace.get("job", job["name"])["metadata"]["annotations"]
            return "kubetrain.io/verdict" in notes or '"staffed"' in notes.get("kubetrain.io/attempts", '"staffed"')

        if job["supervised"]:
            eventually(is_watched, "its supervisor", interval=0.1)
        return job

    @property
    def anchor(self):
        return self.namespace.get("job", "train")

    def pods(self, role):
        return self.namespace.live_pods(f"kubetrain.io/role={role}")

    def training_pods(self):
        return self.namespace.live_pods("kubetrain.io/role notin (supervisor,keeper,tensorboard)")

    def end(self, job, role, code=0, index=0):
        (pod,) = (p["name"] for p in job["pods"] if (p["role"], p["index"], p["phase"]) == (role, index, "Running"))
        self.namespace.sh(pod, f"echo {code} > /tmp/exit", "tensorflow", check=False)

    def await_condition(self, condition):
        def holds():
            conditions = self.anchor["status"].get("conditions", [])
            return any(item["type"] == condition and item["status"] == "True" for item in conditions)

        eventually(holds, f"the job to be {condition}")

    def await_no_training(self):
        eventually(lambda: not self.training_pods(), "the training pods to stop")

    def four_ways(self, action, **options):
        """Check mode predicts the action and writes nothing; the real run does it; then neither finds more to do."""
        before = self._state()
        predicted = self.ok(check=True, diff=True, **{**options, "wait": False})
        assert self._state() == before
        done = self.ok(diff=True, **options)
        assert (predicted["action"], done["action"]) == (action, action)
        assert predicted["changed"] == done["changed"] == (action != "none")
        assert predicted.get("diff") == done.get("diff")
        for check in (True, False):
            again = self.ok(check=check, diff=True, **{**options, "rerun": "never"})
            assert (again["action"], again["changed"], again.get("diff")) == ("none", False, None)
        return done

    def refused(self, **options):
        """Fails alike in check mode and for real, and changes nothing."""
        before = self._state()
        results = [self.fails(check=check, **options) for check in (True, False)]
        assert results[0]["msg"] == results[1]["msg"]
        assert not results[1]["changed"]
        assert self._state() == before
        return results[1]["msg"]

    def _state(self):
        objects = self.namespace.list("jobs,services,configmaps,deployments,serviceaccounts")
        return [
            (item["metadata"]["uid"], item["metadata"].get("labels"), item.get("spec"))
            for item in objects
            if item["metadata"]["name"] != "kube-root-ca.crt"
        ]
