"""Intents and manifests from task options, without a cluster."""

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.tfjob.definition import with_definition
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.tfjob.intent import TFJOB_OPTIONS, tfjob_intent
from ansible_collections.kubetrain.core.plugins.module_utils._task import Task


def intent_from(options, warn=lambda _warning: None):
    validated = ArgumentSpecValidator(TFJOB_OPTIONS).validate(options)
    assert not validated.error_messages
    return tfjob_intent(with_definition(Task(validated.validated_parameters, warn=warn)), "ml")


def intent_of(**options):
    return intent_from({"name": "pets", "image": "train:1", **options})
