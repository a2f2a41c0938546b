"""Many small jobs that keep a diary on a shared claim, and the ways in which Kubernetes takes their pods away."""

import json
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from ansible_collections.kubetrain.core.tools.cluster import ensure_image

from support.api import api
from support.cluster import eventually

_REFUSALS = range(400, 600)
ON_SIGTERM = {"exits-0": "note stopped; exit 0", "exits-143": "note stopped; exit 143", "ignores": ""}
#: Each shape's module and options, its deciding role, and another role.
SHAPES = {
    "ps": ("tfjob", {"chief": {}, "ps": {}}, "chief", "ps"),
    "workers": ("tfjob", {"chief": {}, "worker": {}}, "chief", "worker"),
    "dynamic": ("tfjob", {"chief": {}, "worker": {}, "enable_dynamic_worker": True}, "chief", "worker"),
    "elastic": ("etjob", {"launcher": {}, "worker": {}}, "launcher", "worker"),
    "nightly": ("cron_tfjob", {"chief": {}, "ps": {}, "schedule": "@yearly", "state": "suspended"}, "chief", "ps"),
    "async": ("tfjob", {"chief": {}, "ps": {}, "worker": {}}, "chief", "worker"),
    "batch": ("batch_job", {}, "worker", None),
    "shards": ("batch_job", {"replicas": 2}, "worker", None),
    "ddp": ("torchjob", {"nodes": 2}, "worker", None),
    "plain": ("tfjob", {}, "worker", None),
    "plain-pair": ("tfjob", {"worker": {"replicas": 2}, "backoff_limit": 1}, "worker", None),
}
# SIGTERM can reach `date` too, which then prints nothing.
_PROGRAM = """seat=$ROLE-${KUBETRAIN_INDEX:-0}
note() { echo "$KUBETRAIN_RUN_NAME $seat $KUBETRAIN_ATTEMPT 0$(date +%s) $1" >>/work/$JOB; }
steps() { grep -c " $seat .* step$" /work/$JOB || true; }
trap "$ON_SIGTERM" TERM
note began
until [ $ROLE = $LEADER ] && [ -e /work/open ] && [ $(steps) -ge $STEPS ]; do
  sleep 1 &
  wait $! || true
  if [ $ROLE = $LEADER ] && [ $STEPS != 0 ]; then note step; fi
done
note trained
echo "{\\"attempt\\": $KUBETRAIN_ATTEMPT}" >/dev/termination-log
"""
#: Ways to give it as a list. Only `other` has no runner.
_LISTS = {
    "shell": ["sh", "-c"],
    "python": ["python3", "-Sc", "import os, sys; os.execvp('sh', ['sh', '-c', sys.argv[1]])"],
    "other": ["perl", "-e", "exec 'sh', '-c', @ARGV"],
}
FORMS = ["script", *_LISTS, "entrypoint", "no-python"]


@dataclass(frozen=True)
class Entry:
    run: str
    seat: str
    attempt: int
    time: int
    event: str


@dataclass
class Fleet:
    """Each job's deciding pods end once they have taken their steps and `let_finish` has been called."""

    tasks: object
    namespace: object
    image: str
    #: Each job's module and options.
    jobs: dict = field(default_factory=dict)

    def open(self, node_selector=None):
        self.namespace.claim("work", storage_class="shared", mode="ReadWriteMany")
        container = {"name": "desk", "image": self.image, "command": ["sleep", "infinity"]}
        container["volumeMounts"] = [{"name": "work", "mountPath": "/work"}]
        spec = {"containers": [container], "terminationGracePeriodSeconds": 0, "nodeSelector": node_selector}
        # On kind, the API server can take so long to restart that every node counts as lost.
        spec["tolerations"] = [{"operator": "Exists", "effect": "NoExecute"}]
        spec["volumes"] = [{"name": "work", "persistentVolumeClaim": {"claimName": "work"}}]
        self.namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "desk"}, "spec": spec})
        return self

    def add(self, name, shape, on_sigterm, form, steps=0, roles=None, **options):
        """`roles` holds further options of each role."""
        module, given, leader, _other = SHAPES[shape]
        # An etjob needs Python and ssh.
        form = "other" if module == "etjob" and form in ("entrypoint", "no-python") else form
        started = {"image": self.image, "command": [*_LISTS[form], _PROGRAM] if form in _LISTS else _PROGRAM}
        if form == "entrypoint":
            started = {"image": ensure_image("entrypoint"), "args": [_PROGRAM]}
        elif form == "no-python":
            started["image"] = ensure_image("entrypoint")
        env = {"JOB": name, "LEADER": leader, "ROLE": leader, "STEPS": steps, "ON_SIGTERM": ON_SIGTERM[on_sigterm]}
        options = {**given, **started, "env": env, "data": {"work": "/work"}, **options}
        for role in {"chief", "ps", "worker", "launcher"} & given.keys():
            options[role] = {**given[role], "env": {"ROLE": role}, **(roles or {}).get(role, {})}
        if leader not in given:
            options |= (roles or {}).get(leader, {})
        self.jobs[name] = module, {"name": f"{name}-cron" if module == "cron_tfjob" else name, **options}

    def start(self, name, **further):
        module, options = self.jobs[name]
        result = self.tasks.ok(module, **options, **further)
        if module == "cron_tfjob":
            self.namespace.kubectl("create", "job", name, f"--from=cronjob/{options['name']}")
        return result

    def start_all(self):
        each(self.start, self.jobs)
        return self.until(_runs, "every pod to run", settled=True)

    def info(self):
        return {job["name"]: job for job in self.tasks.ok("job_info")["jobs"] if job["name"] in self.jobs}

    def until(self, holds, what, settled=False, timeout=400):
        """With `settled`, each pod of each job must have begun its program too."""
        late = {}

        def reached():
            jobs, diaries = self.info(), self.diaries() if settled else {}
            late.clear()
            for name in self.jobs:
                begun = not settled or _has_begun(jobs[name], diaries[name], *self.jobs[name])
                late.update({} if holds(jobs[name]) and begun else {name: jobs[name]})
            return not late and jobs

        try:
            return eventually(reached, what, timeout, interval=2)
        except AssertionError as error:
            raise AssertionError(f"{error}: {json.dumps(late, indent=1)}") from None

    def let_finish(self):
        self._at_desk("touch /work/open")

    def diaries(self):
        entries = defaultdict(list)
        for line in self._at_desk("cd /work; grep -sH '' * || true").splitlines():
            job, _, text = line.partition(":")
            run, seat, attempt, time, event = text.split()
            entries[job].append(Entry(run, seat, int(attempt), int(time), event))
        return entries

    def live_pods(self):
        """By job and role."""
        pods = defaultdict(list)
        for pod in self.namespace.live_pods("kubetrain.io/role"):
            labels = pod["metadata"]["labels"]
            job = labels.get("kubetrain.io/anchor") or labels["batch.kubernetes.io/job-name"]
            pods[job, labels["kubetrain.io/role"]].append(pod)
        return pods

    def _at_desk(self, script):
        self.namespace.await_ready("desk")
        return self.namespace.sh("desk", script)


def _runs(job):
    """A supervisor that has recorded the attempt is watching it."""
    return job["phase"] == "Running" and not job["reason"] and job["attempts"]


def size_of(role):
    return role.get("replicas") or role.get("nodes") or 1


def _has_begun(job, diary, module, options):
    pods = [pod for pod in job["pods"] if pod["phase"] == "Running"]
    roles = [options[role] for role in ("chief", "ps", "worker", "launcher") if role in options] or [options]
    # An elastic worker runs sshd, and keeps no diary.
    seats = {f"{pod['role']}-{pod['index']}" for pod in pods if (module, pod["role"]) != ("etjob", "worker")}
    is_whole = len(pods) == sum(size_of(role) for role in roles)
    return is_whole and seats <= {entry.seat for entry in diary}


def each(work, items):
    with ThreadPoolExecutor(6) as pool:
        return list(pool.map(work, items))


def evict(namespace, pod, check=True):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    return api().request("POST", namespace.path("pod", pod, "eviction"), eviction, allow=() if check else _REFUSALS)


def delete(namespace, pod, check=True):
    return namespace.delete("pod", pod, allow=() if check else _REFUSALS)


def causes(job):
    return [attempt["cause"] for attempt in job["attempts"]]
