"""Random histories of a team's runs, and what must hold after each step of one.

The model knows what has trained from a journal that the trainers keep, and what is in use from the pods and the
schedule themselves. It does not read the collection's records.
"""

import random
import re
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

from support.cluster import eventually
from support.fault_proxy import CUT_AFTER, CUT_BEFORE, FaultProxy
from support.runs import TRAIN, Lab

#: A bad model fails once, and succeeds when it is resumed.
_TRAIN = f"""{TRAIN}
case $MODEL in bad*) [ "$(wc -l </output/starts)" -gt 1 ];; esac
echo "$NAME $MODEL $KUBETRAIN_RUN_NAME ${{BASE:--}}" >>/journal/successes
"""
_NAMES = ("pre", "tune")
#: What a task may answer although nothing cut it off.
_REFUSALS = re.compile(
    "exit code 1|has not finished|job_prune is deleting|has no runs/|does not exist|holds no|while the task waited"
)
#: Where each module's first write that others depend on goes.
_DECISIVE = {"tfjob": "/jobs", "cron_tfjob": "/cronjobs", "model_server": "/deployments", "job_prune": "/configmaps"}
#: A second actor may be waiting for the first, which then goes on.
_LONGEST_PAUSE = 15


@dataclass(frozen=True)
class Success:
    name: str
    model: str
    run: str
    base: str


@dataclass(frozen=True)
class Action:
    title: str
    module: str
    options: dict


@dataclass
class History:
    lab: Lab
    proxy: FaultProxy
    random: random.Random
    told: list = field(default_factory=list)
    #: The options of each recipe that was asked for.
    recipes: list = field(default_factory=list)
    successes: list = field(default_factory=list)
    #: The runs that were served, in order.
    served: list = field(default_factory=list)
    #: The runs that were there during a prune, and those of them that one with `keep_last: 0` met.
    met_a_prune: set = field(default_factory=set)
    given_up: set = field(default_factory=set)
    #: The successes that a prune would take now.
    doomed: list = field(default_factory=list)
    #: By module, how many writes its last whole task made.
    writes: dict = field(default_factory=dict)
    cuts: int = 0
    overlaps: int = 0

    def __post_init__(self):
        # As a TensorBoard it keeps no run from being pruned.
        metadata = {"name": "inspector", "labels": {"kubetrain.io/role": "tensorboard"}}
        container = {"name": "main", "image": self.lab.image, "command": ["sleep", "inf"], "workingDir": "/claim"}
        container["volumeMounts"] = [{"name": "runs", "mountPath": "/claim"}]
        spec = {
            "containers": [container],
            "volumes": [{"name": "runs", "persistentVolumeClaim": {"claimName": "runs"}}],
        }
        self.lab.namespace.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        self.lab.namespace.await_ready("inspector")

    def play(self, steps):
        for action in (self.train, self.train, self.promote, self.train):
            self.step(action())
        readers = (self.train, self.fail, self.go_back, self.promote, self.roll_back, self.schedule)
        for _step in range(steps):
            # Most harm needs a prune that has something to do, and another task that wants just that.
            while not (doomed := self.lab.prune(names=list(_NAMES), check=True)):
                self.step(self.train(may_have_base=False))
            self.doomed = [success for success in self.successes if success.run in doomed]
            actors = [self.random.choice(readers), self.random.choice([*readers, *[self.prune] * 12])]
            first, second = (actor() for actor in self.random.sample(actors, 2))
            anywhere = ("/", self.random.randrange(self.writes.get(first.module, 4)))
            moment = self.random.choice([anywhere, (_DECISIVE[first.module], 0)])
            cut = self.random.choice([CUT_BEFORE, CUT_AFTER, False, False, False])
            self.step(first, second if self.random.random() < 0.8 else None, moment, cut)

    def train(self, prefix="good", may_have_base=True):
        name, model = self.random.choice(_NAMES), f"{prefix}{len(self.recipes)}"
        base = self._some_run() if may_have_base and self.successes and self.random.random() < 0.6 else None
        self.recipes.append(self._job(name, model, base))
        return Action(f"train {name} {model} from {base}", "tfjob", self.recipes[-1])

    def fail(self):
        return self.train("bad")

    def go_back(self):
        models = {success.model for success in self.doomed}
        likely = [each for each in self.recipes if each["env"]["MODEL"] in models or "bad" in each["env"]["MODEL"]]
        options, rerun = self.random.choice([*self.recipes[-3:], *likely * 3]), self.random.choice(["never", "resume"])
        return Action(f"go back to {options['env']['MODEL']}, rerun {rerun}", "tfjob", {**options, "rerun": rerun})

    def promote(self):
        run = self._some_run()
        better = {"metrics": {"score": int(run[-4:], 16)}, "promote_if": {"metric": "score", "goal": "max"}}
        return self._serving(f"promote {run}", run, **better)

    def roll_back(self):
        run = self.served[-2] if self.served[1:] else self._some_run()
        return self._serving(f"roll back to {run}", run, metrics={"score": int(run[-4:], 16)})

    def schedule(self):
        if self.random.random() < 0.2:
            return Action("unschedule", "cron_tfjob", {"name": "nightly", "state": "absent"})
        job = self._job("nightly", "nightly", base := self._some_run())
        return Action(f"schedule from {base}", "cron_tfjob", {**job, "schedule": "0 2 29 2 *", "wait": False})

    def prune(self):
        options = {"keep_last": self.random.choice([0, 1, 1, 1, 1, 2]), "delete_outputs": self.random.random() < 0.85}
        return Action(f"prune {options}", "job_prune", {"names": list(_NAMES), **options})

    def step(self, first, second=None, moment=("/", 0), cut=False):
        """At the first actor's Nth write to such a path, the second acts, and then the first may be cut off."""
        (path, number), earlier, hit, others = moment, len(self.proxy.writes), [], []
        self.told.append(f"{first.title}; at write {number} to {path}: {second and second.title}, {cut or 'no cut'}")
        with ThreadPoolExecutor(1) as pool:

            def fault(request):
                if hit:
                    return 400 if cut else None
                if [each for each in self.proxy.writes[earlier:] if path in each.path][number:]:
                    hit.append(request)
                    others.extend(pool.submit(self._act, each) for each in [second] if each)
                    wait(others, _LONGEST_PAUSE)
                    return cut or None
                return None

            self.proxy.fault = fault
            self._act(first, self.proxy.connection, may_be_cut=bool(cut))
            if not cut and len(self.proxy.writes) > earlier:
                self.writes[first.module] = len(self.proxy.writes) - earlier
            self.cuts += bool(hit and cut)
            self.overlaps += len(others)
            for other in others or [pool.submit(self._act, second)] * bool(second):
                other.result()
        self._check([action.options for action in (first, second) if action and action.module == "job_prune"])

    def _act(self, action, connection=None, may_be_cut=False):
        result = replace(self.lab.tasks).run(action.module, **action.options, **connection or {})
        assert may_be_cut or not result["failed"] or _REFUSALS.search(result["msg"]), self._story(result["msg"])

    def _check(self, prunes):
        namespace = self.lab.namespace
        eventually(lambda: all(map(_has_ended, namespace.list("jobs", "kubetrain.io/kind"))), "the jobs to end")
        lines = namespace.sh("inspector", "cat journal/successes").splitlines()
        earlier, self.successes = self.successes, [Success(*line.split()) for line in lines]
        runs = {success.run for success in self.successes}
        self.met_a_prune |= runs if prunes else set()
        self.given_up |= runs if any(prune["keep_last"] == 0 for prune in prunes) else set()
        kept = {run["run_name"] for run in self.lab.history() if run["phase"] == "Succeeded"}
        for at, new in enumerate(self.successes[len(earlier) :], len(earlier)):
            for old in (old for old in self.successes[:at] if (old.name, old.model) == (new.name, new.model)):
                is_pruned = old.run != new.run and old.run in self.met_a_prune and old.run not in kept
                assert is_pruned, self._story(f"{new.model} has trained twice")
        found = namespace.sh("inspector", "grep -s . runs/*/model /dev/null || true").splitlines()
        models = {path.split("/")[1]: model for path, model in (line.split(":") for line in found)}
        trained = {success.run: success.model for success in self.successes}
        for run, why in self._needed(kept):
            assert models.get(run) == trained[run], self._story(f"{run} has lost its files, although {why}")

    def _needed(self, kept):
        namespace = self.lab.namespace
        serving = replace(self.lab.tasks).run("model_server", name="serve", check=True)
        deployments = namespace.list("deployments")
        if deployments and deployments[0]["status"].get("replicas") == deployments[0]["status"].get(
            "availableReplicas"
        ):
            run = serving["model"]["path"].removeprefix("runs/") if serving.get("model") else None
            self.served += [run] * bool(run and not serving["changed"] and [run] != self.served[-1:])
        reported = [serving[key]["path"].removeprefix("runs/") for key in ("model", "previous") if serving.get(key)]
        # Two actors, or a rollout that a later task finishes, may serve a model that no check has seen.
        witnessed = self.served[-2:] if set(reported) <= set(self.served[-2:]) else []
        yield from ((run, "it is served, or was last") for run in (*reported, *witnessed))
        for user in (*deployments, *namespace.list("cronjobs")):
            yield from (
                (run, f"a {user['kind']} mounts it") for run in re.findall(r"runs/(\w+-[-\w]+)", str(user["spec"]))
            )
        for success in (success for success in self.successes if success.run in kept):
            yield success.run, "the history offers it"
            yield from [(success.base, f"{success.run} was trained from it")] * (success.base != "-")
        for newest in {success.name: success.run for success in self.successes}.values():
            yield from [(newest, "it is the newest success of its name")] * (newest not in self.given_up)

    def _some_run(self):
        """Also one that was pruned long ago, as from a stale list."""
        return self.random.choice([*self.successes[-5:], *self.doomed * 5]).run

    def _job(self, name, model, base):
        data = [{"claim": "runs", "path": "/journal", "sub_path": "journal"}]
        data += [{"claim": "runs", "path": "/base", "sub_path": f"runs/{base}", "read_only": True}] * bool(base)
        return self.lab.job(model, name=name, command=_TRAIN, data=data, env={"NAME": name, "BASE": base or ""})

    def _serving(self, title, run, **options):
        model = {"claim": "runs", "path": f"runs/{run}"}
        return Action(title, "model_server", self.lab.server(model, min_ready_seconds=2, **options))

    def _story(self, fault):
        return "\n".join([fault, *self.told])


def _has_ended(job):
    return any(each["type"] in ("Complete", "Failed") for each in job["status"].get("conditions", []))
