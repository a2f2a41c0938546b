"""The runner, as real processes: a command behaves as without it, and one that is stopped never looks finished."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._pods.diagnosis import exit_finding
from ansible_collections.kubetrain.core.plugins.module_utils._pods.runner import has_runner, with_runner
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.masking import masked, secret_forms
from ansible_collections.kubetrain.core.plugins.module_utils._programs.runner import cgroup, environment, masking
from ansible_collections.kubetrain.core.tools.cluster.tools import conda_python
from hypothesis import given
from hypothesis import strategies as st
from support.intents import intent_of, pod_of
from support.pods import as_started

SECRET = "hf_s3cr3tT0kenOfTwentyh"
TRAINER = """
import signal, subprocess, sys, time
helper = subprocess.Popen(["sleep", "600"])
def save(*_):
    time.sleep(float(sys.argv[1]) if sys.argv[1:] else 0.3)
    sys.stdout.write("saved\\n" if helper.poll() is None else "the helper was stopped\\n")
    helper.kill()
    sys.exit(0)
signal.signal(signal.SIGTERM, save)
sys.stdout.write("ready\\n")
sys.stdout.flush()
time.sleep(600)
"""
#: Like the real one, it kills all ranks on SIGTERM or once one has ended.
LAUNCHER = """
import os, signal, subprocess, sys
ranks = [subprocess.Popen([sys.executable, "train.py", seconds]) for seconds in ("0", "0.5")]
def end(*_):
    [rank.kill() for rank in ranks]
    os._exit(1)
signal.signal(signal.SIGTERM, end)
os.wait()
end()
"""
RUN = "python3 train.py"


def pod(command, **options):
    return pod_of(intent_of(command=command, **options), "worker")


class Image:
    """A folder to work in, and a PATH that has `python` or no Python at all."""

    def __init__(self, folder, python):
        self.folder, self.log = folder, folder / "termination-log"
        (folder / "bin").mkdir()
        for name in ("sh", "bash", "env", "cat", "tee", "sleep", "gzip", "grep", "yes", "timeout"):
            (folder / "bin" / name).symlink_to(shutil.which(name))
        if python:
            (folder / "bin/python3").symlink_to(python)
        (folder / "train.py").write_text(TRAINER)
        self.log.touch()

    def start(self, command, secret=None, wrapped=True, env=(), **options):
        options |= {"secret_env": {"TOKEN": {"secret": "s"}}} if secret else {}
        built = pod(command, pod_template={"containers": [{"terminationMessagePath": str(self.log)}]}, **options)
        words, given = as_started(with_runner(built) if wrapped else built)
        given |= {"PATH": str(self.folder / "bin"), "HOME": str(self.folder), "OMP_NUM_THREADS": "1", **dict(env)}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            words, cwd=self.folder, env=given | {"TOKEN": secret or ""}, preexec_fn=default_signals, bufsize=0, **pipes
        )

    def run(self, command, stdin=b"", **options):
        with self.start(command, **options) as process:
            return (*process.communicate(stdin), process.returncode)

    def stop(self, command, trainers=1, **options):
        with self.start(command, **options) as process:
            assert [process.stdout.readline() for _ in range(trainers)] == [b"ready\n"] * trainers
            process.send_signal(signal.SIGTERM)
            return process.stdout.read().decode(), process.wait()


def default_signals():
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture(params=["own", pytest.param("3.6", marks=pytest.mark.slow)])
def image(request, tmp_path):
    return Image(tmp_path, os.path.realpath(sys.executable) if request.param == "own" else conda_python(request.param))


@pytest.fixture
def without_python(tmp_path):
    return Image(tmp_path, None)


def python(program):
    return ["python3", "-uc", f"import os, signal, sys, time\n{program}"]


@pytest.mark.parametrize("secret", [None, SECRET])
@pytest.mark.parametrize(
    "program",
    [
        "print(sys.argv[1:]); sys.exit(3)",
        "os.write(1, sys.stdin.buffer.read()); os.write(2, b'\\r 40%|h')",
        "sys.stdout.buffer.write(bytes(range(256)) * 20000)",
        "print(open('/proc/self/environ').read()[::-1], sorted(os.listdir('/proc/self/fd')))",
    ],
    ids=["arguments", "stdin", "binary", "environment"],
)
def test_a_command_behaves_as_without_the_runner(image, program, secret):
    for name in ("select", "zlib", "binascii"):
        (image.folder / f"{name}.py").write_text("raise SystemExit('a module of the user')")
    env = {"PYTHONPATH": str(image.folder), "a.b": "c=d", "LANG": "C"}
    options = {"args": ["a b", "$(c)", ""], "stdin": b"\0\xff\n", "secret": secret, "env": env}

    assert image.run(python(program), **options) == image.run(python(program), wrapped=False, **options)


def test_a_script_that_kills_every_python_by_name_misses_the_runner(image):
    assert image.run("cat /proc/$PPID/comm")[0] == b"kubetrain\n"


def test_no_signal_is_blocked_or_ignored_for_the_command(image):
    command = ["sh", "-c", "exec grep -E 'Sig(Blk|Ign)' /proc/self/status"]

    assert image.run(command) == image.run(command, wrapped=False)


@pytest.mark.parametrize("command", [python("os.kill(os.getpid(), 9)"), "kill -KILL $$"])
def test_a_signal_becomes_its_exit_code(image, command):
    assert image.run(command)[2] == 137


@pytest.mark.parametrize(("name", "code"), [("SIGUSR1", 0), ("SIGHUP", 0), ("SIGINT", 130)])
def test_other_signals_reach_the_command(image, name, code):
    program = f"signal.signal(signal.{name}, lambda *_: os._exit(0)); print(); time.sleep(600)"
    with image.start(python(program)) as process:
        process.stdout.readline()
        process.send_signal(getattr(signal, name))

        assert process.wait() == code


def test_a_command_that_had_ended_before_the_signal_keeps_its_code(image):
    with image.start(python("print(os.getpid()); input()")) as process:
        stat = Path(f"/proc/{int(process.stdout.readline())}/stat")
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        process.stdin.write(b"\n")
        while ") Z " not in stat.read_text():
            pass
        process.send_signal(signal.SIGTERM)
        process.send_signal(signal.SIGCONT)

        assert process.wait() == 0


@pytest.mark.parametrize(("mode", "code", "advice"), [(None, 127, "command exists"), (0o644, 126, "executable")])
def test_a_command_that_cannot_start_is_named(image, mode, code, advice):
    if mode:
        (image.folder / "bin/torchrun").touch(mode)

    assert image.run(["torchrun", "train.py"])[2] == code

    finding = exit_finding("pod a", "main", {"exitCode": code, "message": image.log.read_text()})
    assert 'could not run its command: "torchrun"' in finding.cause and advice in finding.advice


@pytest.mark.parametrize(
    "command",
    [
        RUN,
        RUN.split(),
        ["env", "-u", "X", "A=b", *RUN.split()],
        ["bash", "-ec", f"{RUN}; echo exported"],
        f"exec {RUN}",
        f"cd .\n{RUN}\necho exported",
        f"{RUN} | tee log",
        f"{RUN} | cat | while read line; do echo $line; done; echo exported",
        f"yes | {RUN}",
        f"bash -c '{RUN}; echo exported'",
        f"{RUN} & wait",
        f"timeout 500 {RUN}",
        python(f"import subprocess; subprocess.call({RUN.split()}); print('exported')"),
    ],
    ids=str,
)
def test_the_trainer_saves_and_the_script_goes_no_further(image, command):
    assert image.stop(command, secret=SECRET) == ("saved\n", 143)


def test_a_compressor_gets_the_last_words(image):
    assert image.stop(f"{{ {RUN} | tee /dev/fd/3 | gzip >log.gz; }} 3>&1") == ("saved\n", 143)
    assert gzip.decompress((image.folder / "log.gz").read_bytes()) == b"ready\nsaved\n"


@pytest.mark.parametrize("command", [["torchrun"], "torchrun\necho exported", ["python3", "-u", "bin/torchrun"]])
def test_all_ranks_save_though_their_launcher_would_kill_them(image, command):
    (image.folder / "bin/torchrun").write_text(f"#!{shutil.which('env')} python3{LAUNCHER}")
    (image.folder / "bin/torchrun").chmod(0o755)

    assert image.stop(command, trainers=2) == ("saved\nsaved\n", 143)


@pytest.mark.parametrize("script", ["{}", "cd .\n{}\necho exported", "{} | tee log", "{} & wait"])
def test_an_image_without_python_passes_the_signal_on_too(without_python, script):
    assert without_python.stop(script.format(f"{sys.executable} train.py")) == ("saved\n", 143)


def test_an_image_without_python_keeps_arguments_stdin_and_exit_code(without_python):
    done = without_python.run('printf "%s|" "$0" "$@"; cat; exit 3', args=["a b", "$c"], stdin=b"in")

    assert done == (b"sh|a b|$c|in", b"", 3)


@pytest.mark.slow
def test_python_2_gets_the_fallback(tmp_path):
    assert Image(tmp_path, None).stop([conda_python("2.7"), "train.py"]) == ("saved\n", 143)


def test_secrets_are_masked_in_both_streams_and_in_the_outputs(image):
    program = """token = os.environ["TOKEN"]
os.write(1, b"\\r 40% " + token[:9].encode()); input(); print(token[9:])
sys.stderr.write(token); open("termination-log", "w").write('{"key": "%s"}' % token)"""
    with image.start(python(program), secret=SECRET) as process:
        assert process.stdout.read(100) == b"\r 40% "
        assert process.communicate(b"\n") == (b"********\n", b"********")

    assert json.loads(image.log.read_text()) == {"key": "********"}


def test_a_process_that_is_left_behind_does_not_hold_the_pod(image):
    output, _errors, code = image.run("sleep 600 &\necho $!", secret=SECRET)
    os.kill(int(output), signal.SIGKILL)

    assert code == 0


def test_with_nothing_to_mask_the_command_has_the_pods_own_output(image):
    with image.start(python("print(os.fstat(1).st_ino)"), secret="true") as process:
        assert int(process.stdout.readline()) == os.fstat(process.stdout.fileno()).st_ino


@given(st.lists(st.sampled_from([b"abcabca", b"abcabca-and-more", b"ab", b"-", b"x\n"])), st.integers(1, 20))
def test_no_border_between_chunks_lets_a_secret_out(parts, size):
    forms, text, held, shown = secret_forms([b"abcabca", b"abcabca-and-more"]), b" ".join(parts), b"", b""
    for at in range(0, len(text), size):
        data = held + text[at : at + size]
        cut = masking.undecided_from(data, forms)
        shown, held = shown + masked(data[:cut], forms), data[cut:]

    assert shown + masked(held, forms) == masked(text, forms)


def test_a_secret_is_masked_line_by_line_and_as_json_quotes_it():
    key = 'first "line"\nsecond line\n=\n'
    printed = f"{json.dumps(key.strip())} second line =".encode()

    assert masked(printed, secret_forms([key.encode()])) == b'"********" ******** ='


def test_a_weak_password_leaves_paths_and_numbers_in_the_outputs_whole(tmp_path):
    (tmp_path / "log").write_text('{"model": "/runs/postgres/1", "loss": 0.123456, "user": "postgres"}')

    masking.mask_file(str(tmp_path / "log"), [b"postgres", b"123456"])

    assert (tmp_path / "log").read_text() == '{"model": "/runs/postgres/1", "loss": 0.123456, "user": "********"}'


V1 = {"memory/memory.oom_control": "oom_kill_disable 0\noom_kill 2\n", "cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "seen"),
    [
        ("0::/\n", {"memory.events": "oom 3\noom_kill 2\n", "cpu.max": "250000 100000\n"}, (2, 2.5)),
        ("0::/pod\n", {"pod/memory.events": "oom_kill 1\n", "pod/cpu.max": "max 100000\n"}, (1, None)),
        ("4:memory:/pod\n1:cpu,cpuacct:/pod\n0::/\n", {**V1, "cpu/cpu.cfs_quota_us": "50000\n"}, (2, 0.5)),
        ("4:memory:/pod\n1:cpu,cpuacct:/pod\n", {**V1, "cpu/cpu.cfs_quota_us": "-1\n"}, (2, None)),
        ("", {}, (0, None)),
    ],
)
def test_both_versions_of_cgroups_are_read(tmp_path, monkeypatch, membership, files, seen):
    for name, text in {**files, "own": membership}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cgroup, "MOUNT", str(tmp_path))
    monkeypatch.setattr(cgroup, "MEMBERSHIP", str(tmp_path / "own"))

    assert (cgroup.oom_kills(), cgroup.cpu_limit()) == seen


@pytest.mark.parametrize(
    ("given", "cpus", "threads"),
    [
        ({}, 8.5, "8"),
        ({}, 0.5, "1"),
        ({}, 100, "64"),
        ({"PET_NPROC_PER_NODE": "4"}, 8, "2"),
        ({"PET_NPROC_PER_NODE": "gpu"}, 8, "8"),
        ({"MKL_NUM_THREADS": "3"}, 8, None),
        ({}, None, None),
    ],
)
def test_the_threads_follow_the_cpu_limit(monkeypatch, given, cpus, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _pid: range(64))

    assert environment.thread_counts(given, cpus).get("OMP_NUM_THREADS") == threads


def test_a_home_that_cannot_be_made_is_replaced(image):
    output, _errors, code = image.run("echo >$HOME/a; echo $HOME", env={"HOME": "/proc/no", "TMPDIR": image.folder})

    assert (code, Path(output.decode().strip()).parent) == (0, image.folder)


@pytest.mark.parametrize(
    ("command", "first"),
    [
        ("train", "/bin/sh"),
        (["bash", "run"], "bash"),
        (["./run.sh"], "/bin/sh"),
        (["python2.7", "a.py"], "python2.7"),
        (["/usr/bin/env", "-i", "A=b", "python3", "a.py"], "python3"),
        (["env", "PATH=/venv/bin", "python", "a.py"], "/bin/sh"),
        (["accelerate", "launch"], "python3"),
        (["/opt/venv/bin/torchrun"], "/opt/venv/bin/python3"),
        (["/usr/local/bin/deepspeed"], "python3"),
        (["/home/me/.local/bin/horovodrun"], "python3"),
    ],
)
def test_the_runner_starts_on_what_the_command_shows_the_image_to_have(command, first):
    changed = with_runner(pod(command))

    assert changed["spec"]["containers"][0]["command"][0] == first
    assert (has_runner(pod(command)), has_runner(changed), with_runner(changed)) == (False, True, changed)


@pytest.mark.parametrize("command", [None, ["/app/train"], ["env"], ["env", "A=b", "train"]])
def test_any_other_pod_is_left_as_it_is(command):
    assert with_runner(pod(command)) == pod(command)
    assert not has_runner(pod(command))


def test_a_pod_templates_command_gets_it_and_a_hook_voids_the_promise():
    own = {"command": ["python", "a.py"]}
    hooked = {**own, "lifecycle": {"preStop": {"exec": {"command": ["save"]}}}}

    promised = [has_runner(with_runner(pod("train", pod_template={"containers": [each]}))) for each in (own, hooked)]

    assert promised == [True, False]
