"""All that the simulation takes from the product. No other file of it imports any."""

import contextlib
import dataclasses
import functools
import json
import os
import time
from types import SimpleNamespace
from unittest import mock

from ansible_collections.kubetrain.core.plugins.module_utils._programs.common import causes, times
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.api import NETWORK_ERRORS
from ansible_collections.kubetrain.core.plugins.module_utils._programs.judge import fate, model, restarts
from ansible_collections.kubetrain.core.plugins.module_utils._programs.supervisor import main, replicas, roles
from support.intents import intent_of, render

from .clock import EPOCH
from .jobs import SHAPES
from .objects import name_of, owner_of, uid_of

NAME = "train"
EXIT_INTERRUPTED, HANDOVER_SECONDS = main.EXIT_INTERRUPTED, main.HANDOVER_SECONDS
_parse_time = functools.lru_cache(4096)(time.strptime)


@functools.cache
def _rendered(module, options):
    return render(intent_of(module, name=NAME, **json.loads(options)))


def submit(job, create):
    """Creates the anchor as the task does, and gives the Jobs that the task creates next."""
    rendered = _rendered(SHAPES[job.shape].module, json.dumps(job.options))
    uid = uid_of(create(rendered.anchor))
    return [roles.stamped(role, NAME, uid, 0, {}) for role in rendered.later if rendered.starts_early]


@contextlib.contextmanager
def running_on(clock):
    """Gives the product this clock, and keeps it quiet."""

    def gmtime(seconds=None):
        return time.gmtime(EPOCH + clock.now if seconds is None else seconds)

    simulated = SimpleNamespace(gmtime=gmtime, strftime=time.strftime, strptime=_parse_time)
    with mock.patch.object(times, "time", simulated), mock.patch.object(main, "say", lambda _: None):
        yield


def supervisor_in(pod, api):
    env = {each["name"]: each.get("value", "").replace("$$", "$") for each in pod["spec"]["containers"][0]["env"]}
    env.update(KUBETRAIN_JOB_NAME=owner_of(pod)["name"], KUBETRAIN_JOB_UID=owner_of(pod)["uid"])
    os.environ["KUBETRAIN_POD_NAME"] = name_of(pod)
    try:
        return main.Supervisor(api, main.Assignment.from_environment(env))
    finally:
        del os.environ["KUBETRAIN_POD_NAME"]


def take_step(supervisor):
    """One turn of `Supervisor.run`: its exit code if it ends, and after how many seconds it looks again unasked."""
    supervisor.changed.clear()
    try:
        decision = supervisor.step()
    except model.UndecidedError:
        return None, 2
    except NETWORK_ERRORS as error:
        if not isinstance(error, OSError):
            raise
        if main.is_silence(error):
            supervisor.lost_nodes.note_own(times.now())
        return None, 2
    return decision.exit_code, 2 if decision.is_waiting else 30


def _trusts_every_exit_0(monkeypatch):
    def with_fate(replica, *counts):
        exited_0 = any(pod["status"]["phase"] == "Succeeded" for pod in replica.pods)
        return dataclasses.replace(replica, is_done=True) if exited_0 else fate.with_fate(replica, *counts)

    monkeypatch.setattr(replicas, "with_fate", with_fate)


def _never_forces_a_pod_out(monkeypatch):
    monkeypatch.setattr(causes, "is_stranded", lambda _pod, _now: False)
    monkeypatch.setattr(roles, "is_stranded", lambda _pod, _now: False)


def _does_not_wait_for_old_pods(monkeypatch):
    monkeypatch.setattr(roles, "is_stranded", lambda _pod, _now: True)


def _charges_every_crash(monkeypatch):
    monkeypatch.setattr(restarts, "_excusing", lambda _case, crashes: crashes)


#: Faults to put in on purpose, each with the invariant that it breaks.
FAULTS = {
    _trusts_every_exit_0: "false success",
    _never_forces_a_pod_out: "stuck job|leaked pod",
    _does_not_wait_for_old_pods: "second training",
    _charges_every_crash: "spent retry",
}
