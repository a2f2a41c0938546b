# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs in a training pod's init container: checks out one commit. Arguments: SOURCE REF FOLDER.

KUBETRAIN_SYNC_COMMIT, when set, wins over REF. The commit is left in the termination log.
"""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import sys

# git calls this with the shell; the values stay in variables, out of every argument list.
CREDENTIAL_HELPER = '!f() { echo "username=${SYNC_USERNAME:-git}"; echo "password=$SYNC_PASSWORD"; }; f'


def check_out(source: str, ref: str, folder: str) -> str:
    settings = ["-c", "safe.directory=*", "-c", "init.defaultBranch=main", "-c", "advice.detachedHead=false"]
    if os.environ.get("SYNC_PASSWORD"):
        settings += ["-c", f"credential.helper={CREDENTIAL_HELPER}"]

    def git(*arguments: str) -> str:
        environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
        return subprocess.check_output(["git", *settings, *arguments], cwd=folder, env=environment, text=True).strip()

    os.makedirs(folder, exist_ok=True)
    git("init", "--quiet")
    try:
        git("fetch", "--quiet", "--depth=1", "--", source, ref)
        commit = "FETCH_HEAD"
    except subprocess.CalledProcessError:
        # Short commit ids, and servers without shallow fetches, need the whole history.
        git("fetch", "--quiet", "--", source, "+refs/heads/*:refs/remotes/origin/*")
        commit = ref
        if not re.fullmatch(r"[0-9a-f]{4,64}", ref):
            git("fetch", "--quiet", "--", source, ref)
            commit = "FETCH_HEAD"
    git("checkout", "--quiet", "--force", "--detach", commit)
    return git("rev-parse", "HEAD")


def main() -> None:
    source, ref, folder = sys.argv[1:]
    os.umask(0)  # The trainer may run as another user.
    pinned = os.environ.get("KUBETRAIN_SYNC_COMMIT")
    try:
        commit = check_out(source, pinned or ref, folder)
    except subprocess.CalledProcessError:
        gone = f" This run began with commit {pinned}. If that is gone, start a new run." if pinned else ""
        raise SystemExit(f"Cannot check out {ref}. Check sync.source, sync.ref and sync.secret.{gone}") from None
    sys.stdout.write(f"Checked out {commit}\n")
    with contextlib.suppress(OSError), open("/dev/termination-log", "w", encoding="utf-8") as log:
        log.write(commit)


if __name__ == "__main__":
    main()
