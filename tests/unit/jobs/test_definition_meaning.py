"""A definition means what its author meant, however it was saved."""

import json
import re
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError, KubetrainError
from support.intents import intent_from, is_kept, job_of, pod_of, render

HERE = Path(__file__).parent
V1 = (HERE / "definitions/v1.yml").read_text()
POLYAXON = (HERE / "definitions/polyaxon.yml").read_text()
#: Definitions, and the records that release 1.0.0 made from them. Never edit it.
STORED = json.loads((HERE / "stored/definitions-format-1.json").read_text())
#: The changelog's upgrade step for each: the words to write as they were read, and further options.
UPGRADES = {
    "unquoted": (
        {"[010, no, null]": "[8, false]", "value: on": "value: true", "1_000": "1000", "spot: no": "spot: false"},
        {},
    ),
    "polyaxon": ({"010, True": "8, true"}, {}),
    "labels": ({}, {"labels": {"tf-replica-type": "worker"}}),
    "secrets": ({}, {}),
}
NBSP = "\xa0"


def read(text, **options):
    warnings = []
    return intent_from({"definition": text, **options}, warnings.append), warnings


def in_worker_pod(lines):
    return V1 + f"          {lines}\n"


def trainer(text, **options):
    return pod_of(read(text, **options)[0], "worker")["spec"]["containers"][0]


@pytest.mark.parametrize("word", ["010", "no", "on", "1_000", "True", "0x1F", "+5", "1e3", "1.10", "10:30", "7"])
@pytest.mark.parametrize("text", [V1, POLYAXON], ids=["manifest", "polyaxon"])
def test_an_unquoted_argument_or_variable_arrives_as_typed(text, word):
    container = trainer(re.sub(r'"?100"?]', f"{word}, null]", text).replace('"1.10"', word))

    assert container["args"] == ["--steps", word, "null"]
    assert {"name": "VERSION", "value": word} in container["env"]


def test_text_fields_are_as_typed_and_numbers_and_switches_are_yamls():
    fields = [
        "nodeSelector: {spot: no, rack: &rack 010}",
        "tolerations: [{key: spot, value: true}]",
        "hostNetwork: yes",
        "volumes: [{name: keys, secret: {secretName: 007, defaultMode: 0440}}]",
        "priority: *rack",
    ]

    spec = pod_of(read(in_worker_pod("\n          ".join(fields)))[0], "worker")["spec"]

    assert (spec["nodeSelector"], spec["tolerations"][0]["value"]) == ({"spot": "no", "rack": "010"}, "true")
    assert spec["volumes"][0]["secret"] == {"secretName": "007", "defaultMode": 0o440}
    assert (spec["hostNetwork"], spec["priority"]) == (True, 8)


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("case", STORED)
def test_a_job_that_release_1_0_misread_is_kept_after_the_upgrade_step(case, finished):
    text, metadata = STORED[case]["definition"], STORED[case]["metadata"]
    anchor = {**render(read(text)[0]).anchor, "metadata": {**metadata, "uid": "uid"}}
    anchor["status"] = {"conditions": [{"type": "Complete", "status": "True"}] * finished}

    words, options = UPGRADES[case]
    if words or options:
        with pytest.raises(KubetrainError, match=r"differs in \w+\.template"):
            is_kept(read(text, replace="never")[0], job_of(anchor))

    for typed, misread in words.items():
        text = text.replace(typed, misread)

    assert is_kept(read(text, replace="always", **options)[0], job_of(anchor))
    assert is_kept(read(text, replace="never", **options)[0], job_of(anchor))
    assert not is_kept(read(text.replace("mnist:1", "mnist:2"), replace="always", **options)[0], job_of(anchor))


def test_an_edit_from_8_to_010_changes_the_job():
    anchor = render(read(V1.replace('"100"', "8"))[0]).anchor

    with pytest.raises(KubetrainError, match=r"differs in worker\.template"):
        is_kept(read(V1.replace('"100"', "010"))[0], job_of(anchor))


def avoiding(selector):
    term = f"{{topologyKey: kubernetes.io/hostname, labelSelector: {selector}}}"
    return in_worker_pod(f"affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}")


@pytest.mark.parametrize(
    ("text", "label", "expected"),
    [
        (avoiding("{matchLabels: {tf-replica-type: ps}}"), "tf-replica-type", ("ps", "worker")),
        (avoiding("{matchExpressions: [{key: tf-job-name, operator: Exists}]}"), "tf-job-name", ("mnist", "mnist")),
        (
            in_worker_pod("topologySpreadConstraints: [{matchLabelKeys: [training.kubeflow.org/replica-type]}]"),
            "training.kubeflow.org/replica-type",
            ("ps", "worker"),
        ),
        (
            V1.replace('value: "1.10"', "valueFrom: {fieldRef: {fieldPath: \"metadata.labels['replica-type']\"}}"),
            "replica-type",
            ("ps", "worker"),
        ),
        (avoiding("{matchLabels: {app: other}}"), "tf-replica-type", (None, None)),
    ],
    ids=["matchLabels", "matchExpressions", "matchLabelKeys", "fieldRef", "unneeded"],
)
def test_pods_get_the_operators_labels_that_the_file_relies_on(text, label, expected):
    intent, warnings = read(text)

    assert tuple(pod_of(intent, role)["metadata"]["labels"].get(label) for role in ("ps", "worker")) == expected
    assert warnings == []


def test_a_label_that_differs_from_pod_to_pod_gets_a_warning():
    (warning,) = read(avoiding("{matchLabels: {tf-replica-index: 0}}"))[1]

    assert "tf-replica-index" in warning and "batch.kubernetes.io/job-completion-index" in warning


IN_ARTIFACTS = POLYAXON + '      workingDir: "{{ globals.artifacts_path }}/repo"\n'


def test_an_expression_of_polyaxons_is_refused_by_name():
    with pytest.raises(InputError, match=re.escape("{{ globals.artifacts_path }} in spec.containers.workingDir")):
        read(IN_ARTIFACTS)


@pytest.mark.parametrize(
    "options",
    [
        {"working_dir": "/app"},
        {"worker": {"working_dir": "/app"}},
        {"pod_template": {"containers": [{"workingDir": "/app"}]}},
    ],
)
def test_an_expression_that_an_option_replaces_does_no_harm(options):
    assert trainer(IN_ARTIFACTS, **options)["workingDir"] == "/app"


def test_a_job_can_be_removed_by_a_file_with_an_expression():
    assert read(IN_ARTIFACTS, state="absent")[0].name == "mnist"


@pytest.mark.parametrize("expression", ["{{ .Values.steps }}", "{{workflow.name}}", "${trialParameters.steps}"])
def test_another_tools_expression_reaches_the_program_with_a_warning(expression):
    text = V1.replace("100", expression)

    assert trainer(text)["args"][1] == expression
    assert [expression in warning for warning in read(text)[1]] == [True]


SAVED = {
    "utf-16-le": V1.encode("utf-16-le"),
    "utf-16-be": V1.encode("utf-16-be"),
    "utf-32": V1.encode("utf-32"),
    "mark-after-dashes": f"---\n\ufeff{V1}".encode(),
    "joined": f"\ufeff# First\n---\r\n\ufeff{V1}".encode(),
    "no-break-indentation": re.sub(r"(?m)^ +", lambda indent: NBSP * len(indent[0]), V1).encode(),
    "no-break-everywhere": V1.replace(" ", NBSP).encode(),
    "no-break-after-a-colon": V1.replace("replicas: 2", f"replicas:{NBSP}2").encode(),
    "no-break-after-a-dash": V1.replace("- name: VERSION", f"-{NBSP}name: VERSION").encode(),
    "fence": f"\n```yaml\n{V1}```\n".encode(),
    "fence-crlf": f"```\n{V1}```\n".replace("\n", "\r\n").encode(),
    "leftover-role": V1.replace("/v1", "/v1alpha2").replace("    PS:", "    PS:\n      tfReplicaType: PS").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_is_the_same_job(form, tmp_path):
    (tmp_path / "job.yml").write_bytes(SAVED[form])
    warnings = []

    intent = intent_from({"src": str(tmp_path / "job.yml")}, warnings.append)

    assert (intent.name, intent.identity, warnings) == ("mnist", read(V1)[0].identity, [])


def test_a_no_break_space_inside_a_value_is_the_authors():
    assert trainer(V1.replace("--steps", f"10{NBSP}km"))["args"][0] == f"10{NBSP}km"


def test_leftovers_that_say_something_else_get_a_warning():
    intent, warnings = read(V1.replace("    PS:", "    PS:\n      tfReplicaType: MASTER\n      tfPort: 2223"))

    assert [*intent.roles] == ["worker", "ps"]
    assert [warning.split(" is not used")[0].rpartition(".")[2] for warning in warnings] == ["tfReplicaType", "tfPort"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"Try this:\n\n```yaml\n{V1}```\n", "Line 3 is a Markdown fence"),
        (V1.replace("  name: mnist", "<<<<<<< HEAD\n  name: a\n=======\n  name: b"), "marks a merge conflict"),
        (V1.replace("  name: mnist", "\tname: mnist"), "Line 4 is indented with a tab"),
        (V1.replace("spec:", "{% if gpu %}\nspec:", 1), "Line 5 looks like a template"),
        (V1.replace("mnist", "mn\x1bist", 1), "line 4 has the character U+001B"),
        (V1.replace('"1.10"', "!vault 6162"), "line 28: a tag such as !vault"),
        ("apiVersion: kai.alibabacloud.com/v1alpha1\nkind: TrainingJob", "options of kubetrain.core.etjob"),
        ("apiVersion: batch/v1\nkind: Job", "options of kubetrain.core.batch_job"),
    ],
    ids=lambda value: value if len(value) < 36 else "",
)
def test_a_refusal_names_the_true_cause(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text)
