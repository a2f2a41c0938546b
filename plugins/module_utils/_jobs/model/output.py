# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The option `output`: a folder on a claim for each run."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

from ..._core import values
from ..._core.task import Params
from ..._kube.resources import Object
from ..._pods.claim_mounts import ClaimMount
from ..._pods.mounts import Mounts
from ..._pods.templates import literal, main_container, variable
from ..._pods.volumes import mounted
from ..._programs.common.names import OUTPUT_VARIABLE, RUN_VARIABLE

#: On the claim, the folder that holds those of the runs.
RUNS_FOLDER = "runs"
DEFAULT_PATH = "/output"
#: How the name of a run ends: the time at which a task made it, or a schedule's tick in Unix minutes or seconds.
RUN_STAMP = re.compile(r"-(?:\d{8}-\d{6}-[0-9a-f]{4}|(?P<tick>\d{8,10}))(?![0-9a-f])")
_RUN_NAME = re.compile(rf"(?P<job>[a-z0-9][-a-z0-9]*?){RUN_STAMP.pattern}")


@dataclass(frozen=True)
class Output:
    """The fields' names are stored in clusters: never rename one."""

    claim: str
    #: In the pods.
    path: str

    def mount(self, run_name: str | None) -> ClaimMount:
        """Without a name, the folders of all runs."""
        return ClaimMount(self.claim, folder_of(run_name) if run_name else RUNS_FOLDER)

    def layer(self, job: str, run_name: str | None) -> Object:
        """For a training pod. That of a scheduled run learns its name only when it starts."""
        layer = mounted(job, Mounts(data={self.path: self.mount(run_name)}))
        container = main_container(layer)
        container["env"] = [variable(OUTPUT_VARIABLE, literal(self.path))]
        if run_name is None:
            (entry,) = container["volumeMounts"]
            entry["subPathExpr"] = f"{entry.pop('subPath')}/$({RUN_VARIABLE})"
        return layer


def folder_of(run_name: str) -> str:
    return f"{RUNS_FOLDER}/{run_name}"


def run_of_folder(path: str) -> str | None:
    """The name of the run whose folder this path of a claim would lie in."""
    top, name, *_rest = f"{path}/".split("/")
    return name if top == RUNS_FOLDER and re.fullmatch(r"[a-z0-9][-a-z0-9.]{0,99}", name) else None


def folders_named_in(text: str) -> list[str]:
    """Those of runs, as a command may name one under a mount of the whole claim."""
    names = re.findall(rf"\b{RUNS_FOLDER}/([-a-z0-9]+)", text)
    return [folder_of(name) for name in dict.fromkeys(names) if job_of_run(name)]


def job_of_run(text: str) -> str | None:
    """The name of the run's job; None if this is no run's name."""
    found = _RUN_NAME.fullmatch(text)
    return found and (text if found["tick"] else found["job"])


def read_output(params: Params, taken: Collection[str]) -> Output | None:
    """`taken` has the paths at which something else is mounted."""
    given = params.get("output")
    if not given:
        return None
    path = values.mount_path((given.get("path") or "").strip() or DEFAULT_PATH, "output.path", taken)
    return Output(values.object_name(given.get("claim"), "output.claim"), path)
