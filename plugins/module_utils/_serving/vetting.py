# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Makes sure that a model is there and finished, and keeps pruning off it until the server's record names it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from .._core.errors import KubetrainError
from .._jobs.references import relying_on
from .._kube.client import Client
from .._pods.folders import Folder
from .intent import ServerIntent
from .links import linked_mounts
from .record import Model


@contextmanager
def vetted(
    client: Client, intent: ServerIntent, model: Model, look: Callable[[], Folder] | None
) -> Iterator[tuple[Folder | None, list[str]]]:
    """Gives the model's folder, and warnings. Check mode has no `look`, and so gets no folder."""
    folder: Folder | None = None
    held: set[str] = set()
    needed, warnings = {model.path}, []
    with ExitStack() as holds:
        # What a link leads to could be pruned before it is held, so it is looked at again after that.
        while places := [(model.claim, path) for path in sorted(needed - held)]:
            warnings += holds.enter_context(relying_on(client, str(intent), places, look is None, finished=True))
            held |= needed
            if look:
                folder = _usable(intent, model, look())
                needed = {folder.path, *linked_mounts(intent, folder.links).values()}
        if folder and not folder.is_readable:
            warnings.append(
                f"{intent} could not list {model}, so it will not notice if other files take its place. Set"
                " securityContext.runAsUser in pod_template to the user who may read it."
            )
        yield folder, warnings


def _usable(intent: ServerIntent, model: Model, folder: Folder) -> Folder:
    if folder.is_empty:
        cause = "it holds no file" if folder.exists else "it does not exist, or is a link that leads off the claim"
        raise KubetrainError(
            f"{intent} cannot serve {model}: {cause}. Check model.path, which starts at the claim's root."
        )
    return folder
