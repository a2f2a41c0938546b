"""SIGTERM reaches a trainer through our shell, and a pod that is stopped cannot pass for finished."""

import signal
import subprocess
import sys

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError
from ansible_collections.kubetrain.core.plugins.module_utils._pods.runner import shell_command
from support.intents import intent_of, render

TRAINER = """
import signal, subprocess, sys, time
helper = subprocess.Popen(["sleep", "600"])
def save(*_):
    time.sleep(0.3)
    print("saved" if helper.poll() is None else "the helper was stopped", flush=True)
    helper.kill()
    sys.exit(0)
signal.signal(signal.SIGTERM, save)
print("ready", flush=True)
time.sleep(600)
"""
RUN = f"{sys.executable} train.py"


@pytest.mark.parametrize(
    "script",
    [
        RUN,
        f"exec {RUN}",
        f"cd .\n{RUN}\necho exported",
        f"{RUN} | tee log",
        f"bash -c '{RUN}; echo exported'",
        f"{RUN} & wait",
    ],
    ids=["plain", "exec", "lines", "tee", "another shell", "background"],
)
def test_the_trainer_saves_and_the_script_goes_no_further(tmp_path, script):
    (tmp_path / "train.py").write_text(TRAINER)
    with subprocess.Popen(shell_command(script), cwd=tmp_path, stdout=subprocess.PIPE, text=True) as shell:
        assert shell.stdout.readline() == "ready\n"
        shell.send_signal(signal.SIGTERM)

        assert (shell.stdout.read(), shell.wait()) == ("saved\n", 143)


@pytest.mark.parametrize(
    ("script", "output", "code"),
    [
        ('printf "%s|" "$0" "$@"', "sh|a b|$c|", 0),
        ("false\necho no", "", 1),
        ("kill -KILL $$", "", 137),
        (f"{sys.executable} -c 'import signal; print(signal.getsignal(2) is signal.SIG_IGN)'", "False\n", 0),
    ],
)
def test_a_script_that_is_left_alone_runs_as_in_a_plain_shell(script, output, code):
    def with_default_interrupt():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [*shell_command(script), "a b", "$c"]
    done = subprocess.run(command, capture_output=True, text=True, check=False, preexec_fn=with_default_interrupt)

    assert (done.stdout, done.returncode) == (output, code)


def trainer(module="tfjob", **options):
    rendered = render(intent_of(module, **options))
    return (rendered.later or [rendered.anchor])[0]["spec"]["template"]


OWN_HOOK = {"containers": [{"lifecycle": {"preStop": {"exec": {"command": ["save"]}}}}]}


@pytest.mark.parametrize(
    ("options", "hook", "grace"),
    [
        ({"command": "train"}, None, None),
        ({"command": "train", "grace_period": 0}, None, 0),
        ({"command": ["train"]}, "sleep", None),
        ({"grace_period": 60}, "sleep", 63),
        ({"pod_template": {"terminationGracePeriodSeconds": 1}}, "sleep", 4),
        ({"grace_period": 60, "pod_template": OWN_HOOK}, "exec", 60),
    ],
)
def test_a_pod_outside_our_shell_lingers_at_no_cost_to_its_grace_period(options, hook, grace):
    spec = trainer(**options)["spec"]

    hooks = spec["containers"][0].get("lifecycle", {}).get("preStop", [None])
    assert (*hooks, spec.get("terminationGracePeriodSeconds")) == (hook, grace)


def rendered(command):
    return [word.replace("$$", "$") for word in trainer(command=command)["spec"]["containers"][0]["command"]]


@pytest.mark.parametrize("command", [RUN.split(), ["sh", "-c", RUN], ["/bin/bash", "-ec", f"{RUN}; echo exported"]])
def test_a_list_that_starts_with_python_or_a_shell_ends_with_143_too(tmp_path, command):
    (tmp_path / "train.py").write_text(TRAINER)
    with subprocess.Popen(rendered(command), cwd=tmp_path, stdout=subprocess.PIPE, text=True) as relay:
        assert relay.stdout.readline() == "ready\n"
        relay.send_signal(signal.SIGTERM)

        assert (relay.stdout.read(), relay.wait()) == ("saved\n", 143)


@pytest.mark.parametrize(("ending", "code"), [("pass", 0), ("sys.exit(3)", 3), ("os.kill(os.getpid(), 9)", 137)])
def test_python_that_is_left_alone_keeps_its_arguments_and_exit_code(tmp_path, ending, code):
    (tmp_path / "subprocess.py").write_text("raise SystemExit('a module of the user')")
    command = rendered([sys.executable, "-uc", f"import os, sys; print(sys.argv[1:]); {ending}", "a b", "$(c)"])

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert (done.stdout, done.returncode) == ("['a b', '$(c)']\n", code)


OWN = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "tolerationSeconds": 900}


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        ({}, None),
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
