# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fits a job's pods to its namespace."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from ..._kube.client import Client, ignoring
from ..._kube.resources import CLAIM, Object
from ..._pods.admission import admit
from ..._pods.single_node import as_trainer, as_viewer, claims_of, serves_one_node
from ..._programs.common.names import SUPERVISOR_ACCOUNT


class Fitting:
    def __init__(self, client: Client, followed_claims: Collection[str] = ()) -> None:
        self._client, self._followed = client, followed_claims
        #: Those that the training pods mount; None for one that does not exist. One that may not be read is left out.
        self.claims: dict[str, Object | None] = {}
        #: How many training pods mount each claim that serves one node at a time.
        self.sharers: Counter[str] = Counter()
        #: Of all the templates that it has fitted.
        self.warnings: list[str] = []
        #: Whether the namespace has made it change any of them.
        self.has_altered = False
        self.is_over_quota = False

    def fit_trainer(self, template: Object, subject: str, replicas: int) -> Object:
        for name in set(claims_of(template)) - self.claims.keys():
            with ignoring(403):
                self.claims[name] = self._client.get(CLAIM, self._client.namespace, name)
        single = [name for name in claims_of(template) if (claim := self.claims.get(name)) and serves_one_node(claim)]
        self.sharers.update(dict.fromkeys(single, replicas))
        return self.fit(as_trainer(template, single), subject, helper=False)

    def fit(self, template: Object, subject: str, helper: bool) -> Object:
        spec = dict(template["spec"])
        # The shared account may be made only after this trial.
        account = spec.pop("serviceAccountName") if spec.get("serviceAccountName") == SUPERVISOR_ACCOUNT else None
        admitted = admit(self._client, {**template, "spec": spec}, subject, helper)
        self.warnings += admitted.warnings
        self.is_over_quota |= admitted.is_over_quota
        fitted = admitted.template
        self.has_altered |= fitted != {**template, "spec": spec}
        return {**fitted, "spec": {**fitted["spec"], "serviceAccountName": account}} if account else fitted

    def fit_companion(self, manifest: Object) -> Object:
        """The companion with its pods, if it has any, fitted."""
        spec, name = manifest.get("spec", {}), manifest["metadata"]["name"]
        if "template" in spec:
            followed = [claim for claim in claims_of(spec["template"]) if claim in self._followed]
            template = self.fit(as_viewer(spec["template"], followed), name, helper=True)
            return {**manifest, "spec": {**spec, "template": template}}
        if "jobTemplate" in spec:
            job = self.fit_companion({**spec["jobTemplate"], "metadata": {"name": name}})
            return {**manifest, "spec": {**spec, "jobTemplate": {**spec["jobTemplate"], "spec": job["spec"]}}}
        return manifest
