# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""For modules that read what a run has made: whether they may, and that no prune takes it meanwhile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .._core.errors import KubetrainError
from .._kube.client import Client, ignoring
from .listing import Selection, list_jobs
from .model.output import job_of_run, run_of_folder
from .model.state import FAILED, SUCCEEDED
from .observe.looking import look_at
from .runs.holds import Place, holding
from .runs.run import Run


@contextmanager
def relying_on(
    client: Client, subject: str, places: Sequence[Place], check_mode: bool, finished: bool = False
) -> Iterator[list[str]]:
    """Raises where a place lies in a run that is being pruned, or with `finished` in one that has not succeeded.

    Gives warnings. In check mode they take the place of the second refusal, since an earlier task may finish the run.
    """
    with holding(client, subject, places, check_mode) as runs:
        problems = [
            f"{subject} cannot use {':'.join(place)}: {cause}"
            for place in (places if finished else ())
            for cause in _unfinished(client, place[1], runs.get(place))
        ]
        if problems and not check_mode:
            raise KubetrainError(problems[0])
        yield [f"Unless an earlier task finishes it: {problem}" for problem in problems]


def _unfinished(client: Client, path: str, recorded: Run | None) -> Iterator[str]:
    """Without `output` too, a folder that has a run's name is that run's."""
    for name in dict.fromkeys(filter(None, (run_of_folder(path), *filter(job_of_run, path.split("/"))))):
        run = recorded if recorded and recorded.run_name == name else None
        phase = SUCCEEDED if run and run.succeeded else _phase_of_job(client, name) or (run and FAILED)
        if phase == FAILED:
            yield f"its run {name} did not succeed, so it holds no finished model. Resume it, or choose another."
        elif phase and phase != SUCCEEDED:
            yield f"its run {name} is {phase}, so the model is not finished. Give the job's task wait: true."


def _phase_of_job(client: Client, run_name: str) -> str | None:
    """A record lags behind its job until a task has seen that end."""
    with ignoring(403):
        for job in list_jobs(client, Selection(client.namespace, [job_of_run(run_name) or run_name])):
            if job.run_name == run_name:
                return look_at(client, job).state.phase
    return None
