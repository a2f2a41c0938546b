# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every kind of job: its module's name, its framework, and its backends in the order that `auto` tries them."""

from __future__ import annotations

from .backends.elastic_operator.backend import ElasticOperator
from .backends.jobset import JobSets
from .backends.kubeflow.resources import PyTorchJobs, TFJobs
from .backends.native.backend import Native
from .frameworks import batch, tensorflow, torch
from .frameworks.horovod.framework import Horovod
from .importers.definition import PYTORCHJOBS, TFJOBS
from .model.job import JobKind
from .schedule.kind import scheduled

_TFJOB = JobKind("tfjob", tensorflow.TensorFlow(), (Native(), TFJobs(tensorflow.ROLES), JobSets()), TFJOBS)
_TORCHJOB = JobKind("torchjob", torch.Torch(), (Native(), PyTorchJobs(torch.ROLES), JobSets()), PYTORCHJOBS)

KINDS = {
    kind.name: kind
    for kind in (
        _TFJOB,
        JobKind("etjob", Horovod(), (Native(), ElasticOperator()), queues=False),
        scheduled(_TFJOB),
        JobKind("batch_job", batch.Batch(), (Native(), JobSets()), predecessor=_TFJOB),
        _TORCHJOB,
        scheduled(_TORCHJOB),
    )
}
#: Those that are no schedules.
PLAIN_KINDS = {name: kind for name, kind in KINDS.items() if not kind.runs}
