"""Stands in for et-operator by writing the statuses that the real one was seen to write. It runs no pods."""

from support.cluster import eventually

_TIME = "2026-12-25T04:44:25Z"


class EtOperator:
    def __init__(self, namespace, name="et"):
        self.namespace, self.name = namespace, name

    @property
    def job(self):
        return self.namespace.get("trainingjob", self.name)

    def set_status(self, **status):
        status = {"conditions": [], "replicaStatuses": {}, "restartCount": 0, **status}
        self.namespace.patch("trainingjob", self.name, {"status": status}, "status")

    def run(self, workers):
        names = [f"{self.name}-worker-{index}" for index in range(workers)]
        self.set_status(phase="Running", targetWorkers=names, currentWorkers=names, currentScaler=None)

    def scalers(self):
        return self.namespace.list("scaleouts,scaleins")

    def open_scalers(self):
        return [item for item in self.scalers() if item.get("status", {}).get("phase", "Scaling") == "Scaling"]

    def requests(self):
        """The change that each open scaler asks for."""
        return [_delta(scaler) for scaler in self.open_scalers()]

    def carry_out(self, failure=None):
        """Ends the one open scaler, in the operator's order: the scaler's status before the job's."""
        (scaler,) = eventually(self.open_scalers, "a scaler")
        name, size = scaler["metadata"]["name"], len(self.job["status"]["targetWorkers"])
        self.set_status(phase="Scaling", currentScaler=f"{scaler['kind']}:{self.namespace.name}/{name}")
        phase = "ScaleFailed" if failure else "ScaleSucceeded"
        condition = {"type": phase, "status": "True", "message": failure or "", "lastTransitionTime": _TIME}
        status = {"phase": phase, "conditions": [condition], "replicaStatuses": {}, "restartCount": 0}
        self.namespace.patch(scaler["kind"], name, {"status": status}, "status")
        self.run(size if failure else size + _delta(scaler))


def _delta(scaler):
    spec = scaler["spec"]
    return spec["toAdd"]["count"] if scaler["kind"] == "ScaleOut" else -spec["toDelete"]["count"]
