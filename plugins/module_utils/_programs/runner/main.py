# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The first process of a training pod. It runs the command, and exits 0 only if that finished of its own accord.

It runs on the trainer's own image, so this folder needs only Python 3.6, and loads no slow module.
"""

import os
import signal
from contextlib import suppress

from ..common.masking import secret_forms
from .cgroup import oom_kills
from .environment import prepared
from .masking import MaskedOutput, mask_file
from .stopping import Stop

#: How the termination message begins where the command could not be started.
CANNOT_START = "kubetrain: cannot start "
EXIT_STOPPED, EXIT_OUT_OF_MEMORY = 143, 137
_FORWARDED = {getattr(signal, f"SIG{name}") for name in ("HUP", "INT", "QUIT", "USR1", "USR2", "ALRM", "WINCH", "CONT")}
_AWAITED = {signal.SIGTERM, signal.SIGCHLD, *_FORWARDED}
#: An image's STOPSIGNAL may be one of these.
_ALSO_STOPPING = (signal.SIGINT, signal.SIGQUIT)
_POLL_SECONDS = 0.02


def main(secret_names: str, termination_log: str, *words: str) -> None:
    """`secret_names` are the variables whose values are masked, joined by `=`, which no name can hold."""
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    with suppress(OSError), open("/proc/self/comm", "w") as name:
        name.write("kubetrain")  # Or a script's `pkill python` would stop the pod.
    command, environment = prepared(list(words))
    forms = secret_forms([os.environb.get(os.fsencode(name), b"") for name in secret_names.split("=")])
    output, earlier_kills = MaskedOutput(forms), oom_kills()
    child = os.fork()
    if not child:
        output.redirect()
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        _become(command, environment, termination_log)
    output.start()
    code = _outcome(child)
    output.finish()
    with suppress(OSError):
        mask_file(termination_log, forms)
    if code == 0 and oom_kills() > earlier_kills:
        code = EXIT_OUT_OF_MEMORY
        with suppress(OSError):
            os.write(2, b"kubetrain: the command exited 0, but one of its processes was killed for memory.\n")
    os._exit(code)


def _become(command: "list[str]", environment: "dict[str, str]", termination_log: str) -> None:
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        message = os.fsencode(f'{CANNOT_START}"{command[0]}": {error.strerror}')
        with suppress(OSError):
            os.write(2, message + b"\n")
            os.write(os.open(termination_log, os.O_WRONLY | os.O_TRUNC), message)
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def _outcome(child: int) -> int:
    """Passes signals on until the command has ended, or has been stopped."""
    least = 0
    while True:
        number = signal.sigwait(_AWAITED)
        code = _reap(child)
        if code is not None:
            return code or least
        if number == signal.SIGTERM:
            stop = Stop(child)
            while not stop.is_over():
                signal.sigtimedwait({signal.SIGCHLD}, _POLL_SECONDS)
                _reap(child)
            stop.kill_the_rest()
            return EXIT_STOPPED
        if number in _FORWARDED:
            least = 128 + number if number in _ALSO_STOPPING else least
            with suppress(OSError):
                os.kill(child, number)


def _reap(child: int) -> "int | None":
    """Collects all that have ended, orphans too, and gives the command's exit code if it is among them."""
    code = None
    with suppress(ChildProcessError):
        for pid, status in iter(lambda: os.waitpid(-1, os.WNOHANG), (0, 0)):
            if pid == child and not os.WIFSTOPPED(status):
                code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
    return code
