# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Puts a helper's pod spec on the node of another pod, or near where others may run. Pure."""

from __future__ import annotations

from collections.abc import Iterable

from .._kube.resources import Object, dig, without_empty
from .templates import merge_template

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def on_node_of(spec: Object, other: Object) -> Object:
    """No other node would do, so the user's choice of nodes gives way."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [other["nodeName"]]}]}
    pin = {"nodeSelector": None, "affinity": {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": [term]}}}}
    return dict(merge_template(spec, {**pin, "tolerations": _tolerations([spec, other])}))


def near(spec: Object, others: list[Object]) -> Object:
    """Only a preference: a job may wait for a node that never comes."""
    terms = _distinct(term for other in others for term in _node_terms(other))
    if not terms:
        return spec
    own = dig(spec, "affinity", "nodeAffinity", _PREFERRED) or []
    preferred = {_PREFERRED: [*own, *({"weight": 100, "preference": term} for term in terms)]}
    near = {"affinity": {"nodeAffinity": preferred}, "tolerations": _tolerations([spec, *others])}
    return dict(merge_template(spec, near))


def _node_terms(spec: Object) -> list[Object]:
    """The nodes that a pod may use, as terms of which any one must hold."""
    selector = spec.get("nodeSelector") or {}
    labels = [{"key": key, "operator": "In", "values": [value]} for key, value in selector.items()]
    required = dig(spec, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms") or [{}]
    terms = ({**term, "matchExpressions": [*labels, *(term.get("matchExpressions") or [])]} for term in required)
    return list(filter(None, map(without_empty, terms)))


def _tolerations(specs: list[Object]) -> list[Object] | None:
    return _distinct(item for spec in specs for item in spec.get("tolerations") or []) or None


def _distinct(items: Iterable[Object]) -> list[Object]:
    return list({repr(item): item for item in items}.values())
