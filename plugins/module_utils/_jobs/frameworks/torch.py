# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""PyTorch: nodes of equal standing that meet at the first, under torchrun or as one plain process each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

from ..._core import values
from ..._core.errors import InputError
from ..._core.task import Params
from ..._core.tracebacks import Traceback, tracebacks_in
from ..._kube.resources import Object, without_empty
from ..._pods.builder import build_pod, has_devices
from ..._pods.runner import can_have_runner
from ..._pods.settings import PodSettings, pod_settings
from ..._pods.templates import main_container, template_gpus, variable
from ..._programs.common.names import RUN_VARIABLE
from ..._programs.runner.environment import AFTER_THE_MASTER, ELASTIC, LATER_RANK, PLACE_VARIABLE
from ..model.framework import Fault, Framework
from ..model.gang import GANG_OPTIONS, Gang, read_gang
from ..model.intent import MAX_REPLICAS, Intent, Limits, Role
from ..model.options import TENSORBOARD_OPTIONS, Options
from ..model.record import Record
from ..model.state import Size
from ..model.workload import Decides, Group, Network, Restarts, Workload

#: Every node is a worker, but for a file's Master that differs from its Workers.
MASTER, WORKER = "master", "worker"
ROLES = {MASTER: "Master", WORKER: "Worker"}
#: The operator's, which files write into their commands.
PORT = 23456
MAX_PROCS = 1024
#: Each node that leaves costs the others one. More would keep a program that really crashes going for long.
ELASTIC_RESTARTS = 5
#: The defaults are too short for a node that an autoscaler has yet to start, and too long for each resize.
ELASTIC_TIMEOUTS = "read_timeout=900,join_timeout=3600,last_call_timeout=10"
_STATIC_TIMEOUT = "timeout=3600"

_LAUNCHERS = re.compile(r"torchrun|torch\.distributed|accelerate|deepspeed")
_OF_THE_LAUNCHER = re.compile(r"[\w.]*(ChildFailedError|SignalException)\b")
_BROKEN_CONNECTION = re.compile(
    r"[\w.]*(Dist(Network|Store)Error|Rendezvous\w*Error)\b|.*(ncclRemoteError|remote process exited|Watchdog caught)"
    r"|.*(gloo|RuntimeError|DistBackendError).*(Connection (closed|reset|refused)|Broken pipe|Timed out waiting)",
    re.DOTALL,
)


@dataclass(frozen=True)
class TorchOptions:
    """The fields' names are stored in clusters: never rename one."""

    procs_per_node: int = 1
    min_nodes: int | None = None
    max_nodes: int | None = None
    #: As under the operator, for a file that gives no number of processes: its command takes WORLD_SIZE for --nnodes.
    world_counts_nodes: bool = False
    scheduling_policy: Gang = field(default_factory=Gang)
    operator_fields: Object = field(default_factory=dict)


class Torch(Framework[TorchOptions]):
    options: ClassVar[Options] = {
        **TENSORBOARD_OPTIONS,
        **GANG_OPTIONS,
        **{name: {"type": "int"} for name in ("nodes", "procs_per_node", "min_nodes", "max_nodes")},
    }
    container = "pytorch"
    leaders = (MASTER, WORKER)
    #: torchrun's own report, of six lines for each process, comes after the traceback.
    fault_lines = 1000

    def read(self, params: Params, subject: str) -> tuple[dict[str, Role], TorchOptions]:
        limits = _limits(params)
        nodes = _nodes(params, limits, subject)
        pods = {role: _pod(params, role, subject) for role in ROLES if role == WORKER or params.get(role)}
        if MASTER in pods and limits:
            raise InputError(f"{subject} is elastic, so its nodes must be alike. Make the Master equal to the Worker.")
        sizes = {MASTER: 1, WORKER: nodes - (MASTER in pods)}
        unsized = bool(limits) and params.get("nodes") is None
        roles = {role: Role(pods[role], sizes[role], bool(limits), limits, unsized) for role in pods if sizes[role]}
        procs = _procs(params, [role.pod for role in roles.values()])
        return roles, TorchOptions(
            procs_per_node=procs,
            min_nodes=limits.minimum if limits else None,
            max_nodes=limits.maximum if limits else None,
            world_counts_nodes=procs > 1 and bool(params.get(WORKER)) and params.get("procs_per_node") is None,
            scheduling_policy=read_gang(params),
            operator_fields=params.get("operator_fields") or {},
        )

    def workload(self, intent: Intent[TorchOptions]) -> Workload:
        own, leader = intent.own, self.deciding_role(intent.roles)
        groups = [
            replace(
                _equipped(Group.of(intent, role, Decides.ALL)),
                restarts=Restarts.ALONE_IF_TAKEN if own.max_nodes else Restarts.TOGETHER,
                hosts=role == leader,
                slots=None if own.world_counts_nodes else own.procs_per_node,
            )
            for role in intent.roles
        ]
        named = bool(own.max_nodes) or intent.pod_count > 1
        return Workload(intent, groups, named=named, gang=own.scheduling_policy, operator_fields=own.operator_fields)

    def connect(self, workload: Workload, network: Network | None) -> Workload:
        assert network is not None
        leader = workload.groups[0]
        host = network.pod_hosts[leader.role].format(index=0) if workload.named else "localhost"
        if not leader.limits:
            groups = [_in_a_fixed_world(group, workload.intent, host, network.own_index) for group in workload.groups]
            return replace(workload, groups=groups)
        own_host = network.pod_hosts[leader.role].format(index=network.own_index)
        group = _in_an_elastic_world(leader, leader.limits, workload.intent.own, host, own_host)
        pod = build_pod(group.pod)
        if can_have_runner(pod) or any(map(_LAUNCHERS.search, main_container(pod).get("command", []))):
            return replace(workload, groups=[_adding(group, {PLACE_VARIABLE: ELASTIC})])
        warning = (
            f"The first node of {workload.intent.name} hosts the rendezvous only if DNS knows it in time. Give command"
            " as a string, or as a list that starts with torchrun or python."
        )
        return replace(workload, groups=[group], warnings=[warning])

    def advice(self, intent: Intent[TorchOptions]) -> Iterator[str]:
        own, pod = intent.own, next(iter(intent.roles.values())).pod
        if own.max_nodes and intent.queue:
            raise InputError("Kueue cannot queue an elastic job. Remove the queue, or min_nodes and max_nodes.")
        words = [*([pod.command] if isinstance(pod.command, str) else pod.command or []), *(pod.args or [])]
        is_plain = re.match(r"\S*python[\d.]* ", " ".join(words)) and not any(map(_LAUNCHERS.search, words))
        if is_plain and own.max_nodes:
            yield f"The nodes of {intent.name} can come and go only under torchrun. Write command: [torchrun, ...]."
        elif is_plain and own.procs_per_node > 1:
            yield (
                f"{intent.name} expects {own.procs_per_node} processes on each node, and python starts one. Unless"
                " the program starts the others itself, use torchrun or set procs_per_node: 1."
            )

    def describe(self, sizes: Mapping[str, Size], record: Record | None) -> Object:
        settings = record.identity if record else {}
        return {
            "nodes": sum(size.replicas for size in sizes.values()),
            "procs_per_node": settings.get("procs_per_node", 1) if record else None,
            **{name: settings.get(name) for name in ("min_nodes", "max_nodes")},
        }

    def fault_in(self, log: str) -> Fault | None:
        found = [each for each in tracebacks_in(log, r"\[rank\d+\]: ?") if not _OF_THE_LAUNCHER.match(each.error)]
        # A process may have logged errors that it lived through. Only its last can have ended it.
        last = {each.prefix: each for each in [each for each in found if each.prefix] or found}
        own = next((each for each in last.values() if not _BROKEN_CONNECTION.match(each.error)), None)
        return _fault(own) if own else Fault("its connection to a peer broke", "", is_echo=True) if last else None


def _fault(traceback: Traceback) -> Fault:
    rank = "".join(filter(str.isdigit, traceback.prefix))
    return Fault(f"{f'rank {rank}' if rank else 'its program'} raised {traceback.error_type}", traceback.text)


def _limits(params: Params) -> Limits | None:
    given = {key: params[key] for key in ("min_nodes", "max_nodes") if params.get(key) is not None}
    if len(given) == 1:
        raise InputError("min_nodes and max_nodes go together. Give both for an elastic job, or only nodes.")
    if not given:
        return None
    limits = Limits(*(values.whole_number(size, key, 1, MAX_REPLICAS) for key, size in given.items()))
    if limits.minimum > limits.maximum:
        raise InputError(f"min_nodes: {limits.minimum} is above max_nodes ({limits.maximum}). Change one of them.")
    return limits


def _nodes(params: Params, limits: Limits | None, subject: str) -> int:
    if params.get("nodes") is None:
        return limits.minimum if limits else 1
    nodes = values.whole_number(params["nodes"], "nodes", 1, MAX_REPLICAS)
    if limits:
        limits.require(nodes, "nodes", subject)
    return nodes


def _pod(params: Params, role: str, subject: str) -> PodSettings:
    pod = pod_settings(params, params.get(role) or {}, role)
    if not (pod.image or pod.pod_template or pod.template):
        raise InputError("image is required.")
    if pod.restart_policy == "Always":
        raise InputError(f"restart_policy: with Always, {subject} could never finish. Use OnFailure.")
    return pod


def _procs(params: Params, pods: list[PodSettings]) -> int:
    gpus = min(filter(None, map(_gpus, pods)), default=0)
    if params.get("procs_per_node") is None:
        return gpus or 1
    procs = values.whole_number(params["procs_per_node"], "procs_per_node", 1, MAX_PROCS)
    if 0 < gpus < procs:
        raise InputError(f"procs_per_node: {procs} is above gpus ({gpus}), and each process needs one. Change either.")
    return procs


def _gpus(pod: PodSettings) -> int:
    return template_gpus(pod.pod_template) or (template_gpus(pod.template) if pod.gpus is None else pod.gpus)


def _equipped(group: Group) -> Group:
    spec = build_pod(group.pod)["spec"]
    grace = spec.get("terminationGracePeriodSeconds")
    env = {
        "PYTHONUNBUFFERED": "1",
        # Or else each process under Accelerate trains alone.
        "ACCELERATE_USE_CPU": None if has_devices(spec) else "true",
        # Or else torchrun kills its processes after 30 s.
        "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": grace,
    }
    mounted = [mount.get("mountPath", "").rstrip("/") for mount in spec["containers"][0].get("volumeMounts", [])]
    # Without a size of its own, it may grow as far as the pod's memory.
    shared_memory = {
        "containers": [{"volumeMounts": [{"name": "kubetrain-shm", "mountPath": "/dev/shm"}]}],
        "volumes": [{"name": "kubetrain-shm", "emptyDir": {"medium": "Memory"}}],
    }
    return _adding(group, env, None if "/dev/shm" in mounted or spec.get("hostIPC") else {"spec": shared_memory})


def _in_a_fixed_world(group: Group, intent: Intent[TorchOptions], host: str, own_index: str) -> Group:
    own, follows = intent.own, group.role == WORKER and MASTER in intent.roles
    rank = own_index if not follows else "1" if group.replicas == 1 else LATER_RANK
    env = {
        **dict.fromkeys(("MASTER_ADDR", "PET_MASTER_ADDR"), host),
        **dict.fromkeys(("MASTER_PORT", "PET_MASTER_PORT"), PORT),
        **dict.fromkeys(("RANK", "NODE_RANK", "PET_NODE_RANK"), rank),
        "WORLD_SIZE": intent.pod_count * (group.slots or 1),
        # Lightning starts a node's other processes only where these are not set.
        **({"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"} if own.procs_per_node == 1 else {}),
        "PET_NNODES": intent.pod_count,
        "PET_NPROC_PER_NODE": own.procs_per_node,
        "PET_RDZV_CONF": _STATIC_TIMEOUT,
    }
    if rank == "1":
        return _adding(group, env, {"spec": {"containers": [{"env": [variable("KUBETRAIN_INDEX", rank)]}]}})
    if follows and not main_container(build_pod(group.pod)).get("command"):
        raise InputError(
            f"The Master and the Workers of {intent.name} differ, and the Workers have no command before which their"
            " rank could be set. Give command, or make the two templates the same."
        )
    return _adding(group, {**env, PLACE_VARIABLE: AFTER_THE_MASTER if follows else None})


def _in_an_elastic_world(group: Group, limits: Limits, own: TorchOptions, host: str, own_host: str) -> Group:
    env = {
        "MASTER_ADDR": host,
        "PET_NNODES": f"{limits.minimum}:{limits.maximum}",
        "PET_NPROC_PER_NODE": own.procs_per_node,
        "PET_RDZV_BACKEND": "c10d",
        "PET_RDZV_ENDPOINT": f"{host}:{PORT}",
        "PET_RDZV_ID": f"$({RUN_VARIABLE})",
        "PET_RDZV_CONF": ELASTIC_TIMEOUTS,
        "PET_MAX_RESTARTS": ELASTIC_RESTARTS,
        # Ranks go by the order of these, so rank 0 is in the pod that supplies outputs.
        "PET_LOCAL_ADDR": own_host,
        # Restarted processes would read the addresses of the last round from a shared store.
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
    }
    return _adding(group, env)


def _adding(group: Group, env: Object, layer: Object | None = None) -> Group:
    variables = [variable(name, str(value)) for name, value in without_empty(env).items()]
    return replace(group, pod=group.pod.adding(variables, layer))
