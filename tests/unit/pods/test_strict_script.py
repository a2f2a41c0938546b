"""A script fails when any step does, in real shells, and one that has no failure runs as it was written."""

import shutil
import subprocess

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import InputError
from ansible_collections.kubetrain.core.plugins.module_utils._pods.strict_script import with_strict_script
from ansible_collections.kubetrain.core.plugins.module_utils._pods.templates import literal
from hypothesis import given
from hypothesis import strategies as st
from support.pods import as_started

SHELLS = [shell for shell in ("dash", "bash") if shutil.which(shell)]
TRAIN = "train() { echo x; return 3; }\n"


def run(words, folder=None):
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False, stdin=subprocess.DEVNULL)
    return done.stdout, done.returncode


def strict(*words):
    return [word.replace("$$", "$") for word in with_strict_script(list(map(literal, words)))]


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    "step",
    [
        "train",
        "train | grep x | cat",
        "train | grep y | cat",
        "train 2>&1 | tee log # both",
        "train |\n  gzip >log",
        "train | cat || exit",
        "{ train; true; } | cat",
        "for a in 1 2; do train; done | cat",
        "cat <<E | train | cat\n| '\nE",
        "X=$(train | cat)",
        "X=`train | cat`",
        "X=$(train; true)",
        "train &\nwait",
        "train & true & wait",
        "train & a=$!; true & wait $a $!",
        "(train | cat) & sleep 0.1; wait",
        "export X=$(train)",
        'export A=1 X="a $(train)" Y=$(true)',
        "f() { local X=$(train); }; f",
        "train && true",
        "true&&train&&true",
        "[ -d . ] && train && true",
        "train && [ -d . ] && true",
        "[ -f x ] || train && true",
        "false && true || true && train && true",
        "f() { train; [ -d . ]; }; f && true",
        "{ [ -d . ] && train; } && true",
        "train | grep -q x",
        "IFS=,; train & wait",
        "for a in 1; do train && true; done",
        "case a in b|a) train | cat;; esac",
        "exec 9>lock; train | cat >&9",
        "sh -c '(exit 3) | cat'",
        'bash -c "(exit 3) && true; true"',
    ],
)
def test_a_step_that_fails_ends_the_script_with_its_code(tmp_path, shell, step):
    output, code = run(strict(shell, "-c", f"{TRAIN}{step}\necho went on"), tmp_path)

    assert (code, "went on" in output) == (3, False)


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    "step",
    [
        "[ -f x ] && train",
        "! true && train",
        "echo a | grep -q b && train",
        "cd . && [ -f x ] && train",
        "true || train && echo yes",
        'is_first() { [ "$(echo 1)" = 0 ]; }; is_first && train',
        "{ [ -f x ] || [ -f y ]; } && train; ( [ -f x ] ) && train",
        "true & wait; kill -0 $! && train",
        "if train | grep -q x; then echo found; fi",
        "train | grep -iq X || echo missing; ! train | grep --quiet x || echo found",
        "IFS=,; true & wait",
        "sleep 9 & kill -9 $!; wait",
        "case a in a) true &;; esac; wait",
        "yes | head -1",
        "X=$(yes | head -n 2 | wc -l); echo $X",
        "if yes | grep -q y; then echo found; fi",
        "train || true",
        "train && true || echo failed",
        "set +e; train && true; train | cat",
        "set +e; train; echo $? | cat",
        "train && true; echo $?",
        "f() { train && echo no; }; if f; then echo no; fi",
        "for a in 1 2; do train && break; done",
        "sleep 9 & kill $!; wait",
        "train & wait $! || true; wait",
        "sleep 0.1 & (true & wait); wait",
        "export X=$(echo 'a  b') Y=2; echo \"$X$Y\"",
        "X=1; f() { local X=$(echo $X$X); echo $X; }; f; echo $X",
        'echo \'a | b\' "c && $(echo "d | e" | cat)" \\| ${X:-a|b} $((1 | 2 && 3)) a#b | cat # it\'s',
        "cat <<-'E' | cat && cat <<F\n\t$a | b &\n\tE\nc && d\nF",
        'echo "$0" "$@" | cat; echo done if fi',
        "echo a | { read a; echo $a >&2; } 2>&1 | cat",
    ],
)
def test_a_script_that_hides_nothing_runs_as_written(tmp_path, shell, step):
    words = [shell, "-ec", f"{TRAIN}{step}\necho went on", "name", "a b"]

    assert run(strict(*words), tmp_path) == run(words, tmp_path)
    assert run(words, tmp_path)[1] == 0


@pytest.mark.parametrize(
    "script",
    [
        "[[ a =~ (a|b) && -n x ]] && echo yes; ((1 && 0)) && echo no; a=(1 2); declare -a b=($(echo 3)); echo ${b[0]}",
        "shopt -s lastpipe; echo a | read x; echo $x",
        "false | true; echo ${PIPESTATUS[0]}",
        "for ((i = 0; i < 2; i++)); do echo $i |& cat; done; cat <(echo a | cat) <<<b &>/dev/null; echo $'\\''",
        "function f { echo a; }; time (f | cat); case a in (a) echo b;& b) echo c;; esac",
        "sleep 0 & wait -n; sleep 9 & jobs -p | xargs kill; wait",
        "a=(\n  --lr 1 # don't (yet\n  b#c # 2) more\n)\necho ${a[@]}",
        "f() { true & wait; echo $1 | cat; }; export -f f; echo a | xargs -I{} bash -uc 'f {}'",
        "for a in 1 2 3; do sleep 0.0$a & done; wait -n; wait; echo done",
        "IFS=$'\\n\\t'; true & wait; echo done",
    ],
)
def test_the_syntax_of_bash_is_kept(script):
    assert run(strict("bash", "-c", script)) == run(["bash", "-c", script])


@pytest.mark.parametrize("start", [["bash", "-lc"], ["env", "A=b", "sh", "-c"], ["bash", "-o", "nounset", "-c", "--"]])
def test_the_script_is_found_among_the_words(start):
    assert run(strict(*start, "false | cat"))[1] == 1


@pytest.mark.parametrize("words", [["sh", "run.sh", "-c", "a | b"], ["python", "-c", "a | b"], ["sh", "-c", "a $$B"]])
def test_other_words_stay(words):
    assert with_strict_script(words) == words


def test_a_background_step_may_be_killed_only_by_a_script_that_kills():
    assert run(strict("sh", "-c", "timeout --preserve-status 0.1 sleep 9 & wait # skill"))[1] == 143


def test_a_reference_to_a_variable_is_still_kubernetes_to_expand():
    script = with_strict_script(["sh", "-c", "train $(RANK) $$(date) | cat"])[2]

    assert " train $(RANK) $$(date) " in script


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    "script",
    [
        "N=`echo $(RANK) | cat`; echo $N",
        "N=$(echo a | wc -l); echo $N",
        "echo $(cd / && pwd) $$0",
        "export N=$(echo 'a$$b' | cat); echo $N $((1 + 2))",
    ],
)
def test_a_definitions_script_reaches_the_shell_as_kubernetes_would_expand_it(shell, script):
    def started(words):
        return run(as_started({"spec": {"containers": [{"command": words, "env": []}]}}, RANK=2)[0])

    assert started(with_strict_script([shell, "-c", script])) == started([shell, "-c", script])


@pytest.mark.parametrize(("script", "says"), [("a\ntrain &\n", "add a line `wait`"), ("a\necho 'b | c", "line 2")])
def test_what_cannot_be_made_to_fail_is_refused(script, says):
    with pytest.raises(InputError, match=says):
        strict("sh", "-c", script)


STEPS = st.recursive(
    st.sampled_from(["true", "true", "false"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{} | {}", "{} && {}", "{{ {}\n{}; }}", "( {} & {}; wait )", "export A=$( {} ) B=$( {} )"]),
        inner,
        inner,
    ),
    max_leaves=5,
)


@given(st.sampled_from(SHELLS), STEPS)
def test_a_script_succeeds_only_if_every_step_does(shell, steps):
    assert run(strict(shell, "-c", f"{steps}\ntrue"))[1] == int("false" in steps)


@given(st.lists(st.sampled_from([*"'\"\\`$(){}&|;#<E\n a", "if ", "case ", "for ", "[[ ", "export a="])).map("".join))
def test_any_text_is_read_or_refused(script):
    try:
        assert strict("sh", "-c", script)[2].count("\n") == script.count("\n")
    except InputError as error:
        assert str(error).startswith("command: ")
