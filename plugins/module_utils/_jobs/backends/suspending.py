# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Suspending and resuming an anchor that has `spec.suspend`."""

from __future__ import annotations

from ..._kube.client import Client
from ..._kube.resources import without_empty
from ..model.backend import Adjuster, Adjustment, Reading
from ..model.job import Job
from ..model.workload import Workload


class Suspender(Adjuster):
    def plan(self, workload: Workload, reading: Reading) -> Adjustment:
        return Adjustment(without_empty({"spec": reading.job.suspension(workload, reading.job.anchor["spec"])}))

    def halt(self, client: Client, job: Job) -> Adjustment:
        return Adjustment({} if job.anchor["spec"].get("suspend") else {"spec": {"suspend": True}})
