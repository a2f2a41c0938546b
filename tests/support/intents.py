"""Intents, manifests and plans from task options, without a cluster."""

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.importers import definition
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.kinds import KINDS
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.inputs import Inputs
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.job import Job
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.placement import Placement
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.reading import read_intent
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.status import Observation
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.operations.job import job_operation
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.past import Past
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.reconcile.rerun import decide_run
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.schedule.timing import read_timing
from ansible_collections.kubetrain.core.plugins.module_utils._pods.builder import build_pod


def intent_from(options, warn=lambda _warning: None, module="tfjob"):
    validated = ArgumentSpecValidator(job_operation(module).argument_spec).validate(options)
    assert not validated.error_messages
    kind, params, warnings = KINDS[module], validated.validated_parameters, []
    if definition.has_definition(params):
        params, warnings = kind.importer(definition.load_documents(params), params)
    intent = read_intent(kind, params, "ml", read_timing(params) if kind.runs else None)
    for warning in (*warnings, *kind.framework.advice(intent)):
        warn(warning)
    return intent


def intent_of(module="tfjob", **options):
    return intent_from({"name": "pets", "image": "train:1", **options}, module=module)


def workload_of(intent, backend="native", **placement):
    kind = KINDS[intent.kind]
    return kind.connected(intent, kind.backend(backend), Placement(None if intent.timing else "run", **placement))


def render(intent, backend="native", **placement):
    """As a cluster without a security policy would get it."""
    workload, backend = workload_of(intent, backend, **placement), KINDS[intent.kind].backend(backend)
    list(backend.review(workload))
    return backend.render(workload, lambda _role, template: template)


def pod_of(intent, role):
    """The pod that the options make, before a framework or a backend adds to it."""
    return build_pod(intent.blueprint(role))


def is_kept(intent, job):
    return decide_run(intent, job, Past(), Observation, Inputs).keeps


def job_of(anchor, module="tfjob", backend="native"):
    return Job(KINDS[module], KINDS[module].backend(backend), anchor)
