# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Makes a script fail when any of its steps does, in every shell: dash has no `pipefail`, and `-e` overlooks much.

Each addition keeps the exit status that a careful author would expect, and leaves it to `-e` to end the script. So
conditions, `||` and `set +e` work as ever. No line is added, so the shell's messages keep their line numbers.
"""

from __future__ import annotations

import functools
import re
import shlex

from .._core.errors import InputError
from .shell_syntax import AndOrList, Command, Pipeline, ShellSyntaxError, Span, lists_in, script_index
from .templates import literal

#: Before `&&`, these ask a question, and no is an answer.
_QUESTIONS = re.compile(r"\[\[?|\(\(|test|[efp]?grep|command|which|type|hash|cmp|mountpoint|pidof|kill")
_QUIET_GREP = re.compile(r"[ef]?grep\s(.*\s)?(-[a-zA-Z]*q|--quiet)")
_BEFORE_A_CONDITION = re.compile(r"\b(if|elif|while|until)\s+\Z")
#: After `&&`, these make a question of all before them, as in a loop that tries again.
_JUMPS = {"break", "continue", "return", "exit"}
_DECLARATIONS = {"export", "readonly", "local", "declare", "typeset"}
_ASSIGNMENT = re.compile(r"(\w+)=(?!\()")
_SUBSTITUTION = re.compile(r"\$\((?!\()|`")
_READS_STATUS = re.compile(r"[ \t]*(#[^\n]*)?[;\n]\s*[^\n;]*\$\?")
_OWN_PIPES = re.compile(r"PIPESTATUS|\+o pipefail|-s lastpipe")
_UNEXPANDED = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
#: The kubelet leaves a `$(...)` that names no variable as it is, with every `$$` up to the first `)`.
_ESCAPE_OR_VERBATIM = re.compile(r"(\$\$|\$\([\w.-]+\))|\$\([^)]*\)")

# For what the script takes in with `.` or `eval`, where the shell can.
_OPTIONS = "command set -o pipefail 2>/dev/null || :; ${BASH_VERSION:+shopt -s inherit_errexit} 2>/dev/null || :; "
# Each stage reports its exit code on a descriptor, or 0 for the code that it is given as harmless. It starts with
# the `$?` that the pipeline had.
_PIPES = (
    'kubetrain_stage() {{ trap "kubetrain_report $1" EXIT; return $kubetrain_before; }}; '
    "kubetrain_report() {{ echo $(($? == $1 ? 0 : $?)) >&{codes}; exit 0; }}; "
    "kubetrain_pipe() {{ while read -r kubetrain_code; do set -- $(($1 - 1)) $(($2 ? $2 : kubetrain_code)); done; "
    "return $(($2 ? $2 : $1 > 0)); }}; "
)
_SIGKILL, _SIGPIPE, _SIGTERM, _ANY_CODE = "137", "141", "143", "'$?'"
# A subshell inherits the list of jobs and cannot wait for them, so each entry names its shell.
_JOBS = (
    "kubetrain_shell() {{ IFS=' ' read -r kubetrain_shell kubetrain_job </proc/self/stat; }}; "
    "kubetrain_jobs= kubetrain_seen=; "
    'kubetrain_started() {{ kubetrain_shell; kubetrain_jobs="$kubetrain_jobs $kubetrain_shell:$!"; }}; '
    'wait() {{ case ${{1-}} in -*) command wait "$@"; return;; esac; kubetrain_code=0; '
    'if [ $# = 0 ]; then kubetrain_shell; eval "set -- $kubetrain_jobs"; for kubetrain_job; do '
    'case "$kubetrain_seen " in *" ${{kubetrain_job#*:}} "*) continue;; esac; '
    '[ "${{kubetrain_job%:*}}" = "$kubetrain_shell" ] || continue; '
    'command wait "${{kubetrain_job#*:}}" || case $? in {harmless}) ;; *) kubetrain_code=$?;; esac; done; '
    "kubetrain_jobs=; command wait; "
    'else for kubetrain_job; do kubetrain_seen="$kubetrain_seen $kubetrain_job"; '
    'command wait "$kubetrain_job" || kubetrain_code=$?; done; fi; return $kubetrain_code; }}; '
)


def with_strict_script(words: list[str]) -> list[str]:
    """A container's words, in Kubernetes' escaping, with the script of `sh -c` or `bash -c` made strict."""
    at = script_index(words)
    return words if at is None else [*words[:at], _strict(str(words[at])), *words[at + 1 :]]


@functools.lru_cache(maxsize=64)
def _strict(escaped: str, is_inner: bool = False) -> str:
    script = _Script(escaped)
    try:
        lists = lists_in(script.text)
    except (ShellSyntaxError, RecursionError) as error:
        line = script.text.count("\n", 0, error.args[0]) + 1 if isinstance(error, ShellSyntaxError) else 1
        raise InputError(
            f"command: line {line} of the script cannot be read, so a step could fail unnoticed. Check its quotes and"
            " brackets, or put the script into config_files and run that file."
        ) from None
    if lists and lists[-1].background is not None and not is_inner:
        raise InputError(
            "command: the script ends with `&`, so the job would succeed at once and kill what it started."
            " Remove the `&`, or add a line `wait`."
        )
    return script.rewritten(lists)


class _Script:
    """The text as the shell will see it, and for each of its letters what the pod holds in that place."""

    def __init__(self, escaped: str) -> None:
        escaped = _ESCAPE_OR_VERBATIM.sub(lambda found: found[1] or literal(found[0]), escaped)
        self.pieces: list[str] = re.findall(r"\$\$|.", escaped, re.DOTALL)
        self.text = "".join(piece[0] for piece in self.pieces)
        unused = [number for number in "9876543" if not re.search(rf"[<>]&{number}|(?<!\w){number}[<>]", self.text)]
        self.codes, self.stdout, *_ = [*unused, "9", "8"]

    def rewritten(self, lists: list[AndOrList]) -> str:
        pipelines = [pipeline for each in lists for pipeline in each.pipelines]
        programs = {self.program(stage) for pipeline in pipelines for stage in pipeline.stages}
        pipes = list(filter(self.hides_a_stage, pipelines))
        waits = "wait" in programs
        for each in lists:
            for pipeline in each.pipelines:
                for stage in pipeline.stages:
                    self.check_declaration(stage)
                    self.check_inner_script(stage)
                if pipeline in pipes:
                    self.check_stages(pipeline, is_tested=pipeline is not each.pipelines[-1])
            if each is not lists[-1]:
                self.check_steps(each, pipelines)
            if waits and each.background is not None:
                self.pieces[each.background] += " kubetrain_started; "
        is_plain = sum(len(each.stages) for each in pipelines) <= 1 and not programs & {".", "source", "eval"}
        helpers = _PIPES.format(codes=self.codes) * bool(pipes) + _JOBS.format(harmless=self.own_kills()) * waits
        preamble = [
            # A script that reads `$?` looks after failures itself, unless its shell was given -e.
            "set -e; " * (not is_plain and not re.search(r"\$\?|PIPESTATUS", self.text)),
            _OPTIONS * (not is_plain),
            helpers,
        ]
        if re.search(r"\b(export -f|declare -(fx|xf))\b", self.text):  # Another bash may run what was rewritten.
            preamble += [f"export -f {name}; " for name in re.findall(r"(\w+)\(\) \{", helpers)]
            preamble.append("export kubetrain_jobs kubetrain_seen; ")
        return literal("".join(preamble)) + "".join(self.pieces)

    def own_kills(self) -> str:
        """A pattern for the exit codes of the background steps that the script may have ended itself."""
        if re.search(r"kill(all)? (-s )?-?(9|(SIG)?KILL)\b", self.text):
            return f"{_SIGTERM}|{_SIGKILL}"
        return _SIGTERM if re.search(r"\bp?kill(all)?\b", self.text) else "0"

    def word(self, span: Span | Command) -> str:
        return self.text[span.start : span.end]

    def program(self, command: Command) -> str:
        return next((word for word in map(self.word, command.words) if not _ASSIGNMENT.match(word)), "")

    def wrap(self, start: int, end: int, before: str, after: str) -> None:
        self.pieces[start] = literal(before) + self.pieces[start]
        self.pieces[end - 1] += literal(after)

    def replace(self, start: int, end: int, escaped: str) -> None:
        self.pieces[start:end] = [escaped, *[""] * (end - start - 1)]

    def hides_a_stage(self, pipeline: Pipeline) -> bool:
        """`jobs` sees nothing from a subshell, and a script may read the stages' codes itself, or want none."""
        is_own_affair = _OWN_PIPES.search(self.text) or self.program(pipeline.stages[0]) == "jobs"
        return len(pipeline.stages) > 1 and not is_own_affair

    def check_stages(self, pipeline: Pipeline, is_tested: bool) -> None:
        """`a | b` gets the code of the first stage to fail. SIGPIPE is how `head` ends a writer, and no failure.

        `if a | grep -q b` asks only grep, which leaves at its first match: a writer in Python then exits 1.
        """
        stages, closed = pipeline.stages, f"{self.codes}>&- {self.stdout}>&-"
        is_condition = (
            is_tested or self.is_negated(pipeline) or _BEFORE_A_CONDITION.search(self.text, 0, pipeline.start)
        )
        of_writers = _ANY_CODE if is_condition and _QUIET_GREP.match(self.word(stages[-1])) else _SIGPIPE
        for stage in stages:
            harmless, output = ("0", f">&{self.stdout} ") if stage is stages[-1] else (of_writers, "")
            self.wrap(stage.start, stage.end, f"( kubetrain_stage {harmless} && :; ( ", f" ) {output}{closed}; exit )")
        after = f" ) | kubetrain_pipe {len(stages)} 0; }} {self.stdout}>&1"
        self.wrap(stages[0].start, stages[-1].end, f"{{ ( kubetrain_before=$?; exec {self.codes}>&1; ", after)

    def check_steps(self, steps: AndOrList, pipelines: list[Pipeline]) -> None:
        """`a && b` becomes `{ a; (exit $?) && b; }`, since -e overlooks all that stands before `&&`."""
        last = steps.pipelines[-1].stages[-1]
        if _READS_STATUS.match(self.text, last.end) or self.program(last) in _JUMPS:
            return
        # A later `||` handles all before it, and the step after that one is one with them.
        first = max((number + 1 for number, at in enumerate(steps.operators) if self.text[at] == "|"), default=0)
        for number in reversed(range(first, len(steps.operators))):
            step, at = steps.pipelines[number], steps.operators[number]
            if not (self.is_question(step) or self.holds_only_questions(step.stages[-1], pipelines)):
                self.replace(at, at + 2, literal("; (exit $?) &&"))
                self.wrap((steps.pipelines[0] if number == first else step).start, last.end, "{ ", "; }")

    def is_negated(self, pipeline: Pipeline) -> bool:
        return self.text[pipeline.start] == "!"

    def is_question(self, pipeline: Pipeline) -> bool:
        return self.is_negated(pipeline) or bool(_QUESTIONS.fullmatch(self.program(pipeline.stages[-1])))

    def holds_only_questions(self, command: Command, pipelines: list[Pipeline]) -> bool:
        """Whether it is a group of them, or calls a function of the script that is."""
        definition = re.compile(rf"(function\s+)?{re.escape(self.program(command))}\s*[({{]")
        functions = (each.stages[0] for each in pipelines if not each.stages[0].words)
        body = next((each for each in functions if definition.match(self.word(each))), command)
        if body is command and self.text[command.start] not in "({":
            return False
        inner = [each for each in pipelines if body.start < each.start < body.end]
        questions = [range(each.start, each.stages[-1].end) for each in inner if self.is_question(each)]
        return all(any(each.start in question for question in questions) for each in inner)

    def check_declaration(self, command: Command) -> None:
        """`export X=$(a)` has the code of `export`, so the value is first assigned by itself."""
        words = list(map(self.word, command.words))
        if not (words and words[0] in _DECLARATIONS):
            return
        assignments = ""
        for span, word in zip(command.words, words, strict=True):
            if (name := _ASSIGNMENT.match(word)) and _SUBSTITUTION.search(word):
                value = span.start + name.end()
                assignments += f"kubetrain_{name[1]}={''.join(self.pieces[value : span.end])} && "
                self.replace(value, span.end, literal(f'"$kubetrain_{name[1]}"'))
        if assignments:
            self.pieces[command.start] = assignments + self.pieces[command.start]
            self.wrap(command.start, command.end, "{ ", " || (exit $?); }")

    def check_inner_script(self, command: Command) -> None:
        """`bash -c 'a | b'`, where this shell expands nothing in it."""
        spans = [span for span in command.words if self.word(span) != "exec"]
        at = script_index(list(map(self.word, spans))) if spans else None
        if at is not None and _UNEXPANDED.fullmatch(self.word(spans[at])):
            start, end = spans[at]
            self.replace(start, end, shlex.quote(_strict("".join(self.pieces[start + 1 : end - 1]), is_inner=True)))
