"""How long a pod stays on a lost node, and who may move it."""

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError
from support.intents import intent_of, render


def trainer(module="tfjob", **options):
    rendered = render(intent_of(module, **options))
    return (rendered.later or [rendered.anchor])[0]["spec"]["template"]


OWN = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "tolerationSeconds": 900}


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        ({}, 60),
        ({"on_interruption": "fail"}, None),
        ({"node_loss_timeout": 0}, 0),
        ({"on_interruption": "resume"}, 60),
        ({"on_interruption": "resume", "tolerations": ["all"]}, 60),
        ({"on_interruption": "resume", "tolerations": [OWN]}, 900),
        ({"on_interruption": "resume", "tolerations": [OWN], "node_loss_timeout": "5"}, 5),
        ({"chief": {}, "ps": {}, "backoff_limit": 0}, None),
    ],
)
def test_how_long_a_pod_stays_on_an_unreachable_node(options, seconds):
    matching = [
        each for each in trainer(**options)["spec"].get("tolerations", []) if each.get("key") in (None, OWN["key"])
    ]

    assert (matching[0].get("tolerationSeconds") if matching else None) == seconds


def test_autoscalers_are_asked_to_keep_off_unless_the_user_says_otherwise():
    notes = trainer(annotations={"karpenter.sh/do-not-disrupt": "false"})["metadata"]["annotations"]

    assert notes["cluster-autoscaler.kubernetes.io/safe-to-evict"] == notes["karpenter.sh/do-not-disrupt"] == "false"


@pytest.mark.parametrize("options", [{"on_interruption": "retry"}, {"grace_period": -1}, {"node_loss_timeout": 10**12}])
def test_a_bad_setting_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        intent_of(**options)
