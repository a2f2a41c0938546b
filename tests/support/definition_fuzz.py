"""Feeds damaged and outsized definitions to the reader and the importers, in a process with capped memory and CPU.

Usage: python -m support.definition_fuzz FOLDER SEED COUNT, or FOLDER and names of `OUTSIZED`. It prints a line of JSON
for each file. Anything but a rendered job or a refusal ends it, and leaves the file in FOLDER.
"""

import json
import random
import resource
import sys
import time
from pathlib import Path

from ansible_collections.kubetrain.core.plugins.module_utils._core.secrets import secrets_in
from ansible_collections.kubetrain.core.plugins.module_utils._core.task import Operation
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.importers.definition import load_documents
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.record import read_record
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.sealing import changes
from ansible_collections.kubetrain.core.plugins.plugin_utils._in_process import run_in_process

from support.intents import intent_from, render

#: Far above what any file needs, so that only a real fault reaches them.
MOST_BYTES, MOST_CPU_SECONDS_A_FILE = 1_000_000_000, 15

SAMPLES = [file.read_text() for file in sorted((Path(__file__).parents[1] / "unit/jobs/definitions").iterdir())]
V1 = next(text for text in SAMPLES if text.startswith("apiVersion: kubeflow.org/v1\n"))
SIGNS = [
    *"\t\r\n\0\x1b\x85\xa0\ufeff\u2028é'\"[]{},#|>?%@`\\",
    ": ",
    "- ",
    "---\n",
    "...\n",
    "```\n",
    "&a ",
    "*a ",
    "<<: ",
]
VALUES = [
    *("", "~", "null", "no", "010", "0x_", "-1", "1e999", ".nan", "1:2:3", "9" * 5000, "=", "2030-13-45", '"\\ud800"'),
    *("[]", "{}", "[[]]", "[~]", "[{}]", "{a: b}", "[{name: [a]}]", "[a, {b: c}]", "{? [a] : b}", "&a [x]", "*a"),
    *("!!bool x", "!!int ''", "!!binary x", "!!set {a}", "!!python/name:os.system ''", "!vault x", "! 1", "|\n"),
    *('"{{ globals.x }}"', "{{ x }}", "a://b:c@d@e", "--token=0123456789", "{matchLabels: {tf-replica-type: no}}"),
]
FIELDS = [
    *(
        "labels",
        "annotations",
        "labelSelector",
        "env",
        "containers",
        "initContainers",
        "volumes",
        "volumeMounts",
        "ports",
    ),
    *("resources", "limits", "tolerations", "imagePullSecrets", "securityContext", "metadata", "spec", "name", "kind"),
    *("items", "run", "component", "sidecars", "init", "environment", "command", "args", "restartPolicy", "<<"),
    *("schedulingPolicy", "minResources", "queue", "suspend", "managedBy", "successPolicy", "namespace", "tensorboard"),
]


def damaged(rng):
    lines = rng.choice(SAMPLES).splitlines(keepends=True)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at = rng.randrange(len(lines))
        line, column = lines[at], rng.randrange(len(lines[at]) + 1)
        indent = line[: len(line) - len(line.lstrip(" -"))].replace("-", " ")
        added = f"{indent}{rng.choice(FIELDS)}: {rng.choice(VALUES)}\n"
        changed = f"{line.rstrip().partition(':')[0]}: {rng.choice(VALUES)}\n"
        edits = ["", line * 2, f" {line}", line[:column], line[:column] + rng.choice(SIGNS) + line[column:]]
        lines[at] = rng.choice([*edits, changed, changed, added + line, line + added, line + added])
    data = "".join(lines).encode(rng.choice(["utf-8"] * 12 + ["utf-16", "utf-16-be", "utf-32", "cp1252"]), "replace")
    return data[: rng.randrange(len(data) + 1)] if rng.random() < 0.03 else data


def _with_args(items):
    return V1.replace('[--steps, "100"]', f"[{','.join(items)}]")


def _with_env(pairs):
    entries = "".join(f"                - {{name: {name}, value: {value}}}\n" for name, value in pairs)
    return V1.replace("              env:\n", f"              env:\n{entries}")


def _repeating(unit):
    return _with_args([f"'{unit * (1_990_000 // len(unit))}'"])


#: Each is at a limit, or is small and expands past one.
OUTSIZED = {
    "aliases-of-a-long-text": lambda: _with_args([f"&a {'x' * 90_000}", *["*a"] * 30_000]),
    "aliases-within-the-limit": lambda: _with_args([f"&a {'x' * 90_000}", *["*a"] * 20]),
    "aliases-as-keys": lambda: f"a: &a {'x' * 90_000}\nb: [{'{*a : 1},' * 30_000}]",
    "merges": lambda: f"a: &a {{{','.join(f'k{n}: 1' for n in range(300))}}}\nb: {{<<: [{'*a,' * 30_000}]}}",
    "anchors": lambda: V1 + f"---\n[{','.join(f'&{n:x} a' for n in range(49_000))}]",
    "tag-prefix": lambda: f"%TAG ! tag:{'x' * 1_000_000}\n---\n[{'!a b,' * 100_000}]",
    "numbers": lambda: V1 + f"---\nargs: [{','.join(f'0{n:o}' for n in range(49_000))}]",
    "words": lambda: V1 + f"---\n[{','.join(f'word{n:x}' for n in range(49_000))}]",
    "documents": lambda: V1 + "---\na: b\n" * 16_000,
    "dictionaries": lambda: V1 + f"---\n[{'{},' * 49_000}]",
    "no-break-space-at-the-end": lambda: V1 + f"---\n[{','.join(f'0{n:o}' for n in range(49_000))},\xa0a]",
    "deep": lambda: V1 + f"---\n[{('[' * 38 + ']' * 38 + ',') * 1300}]",
    "arguments": lambda: _with_args(f"argument-{n:05}" for n in range(19_900)),
    "variables": lambda: _with_env((f"V{n}", n) for n in range(6600)),
    "many-secrets": lambda: _with_env((f"V{n}_TOKEN", f"s3cr3t-{n}") for n in range(6600)),
    "secrets-and-arguments": lambda: _with_args(
        [*(f"--token=aaaaaa{n}aaaaaa" for n in range(99)), *(f"{'a' * 9}{n}" for n in range(19_800))]
    ),
    "lines-of-a-secret": lambda: _with_args(
        ["--token", '"' + "\\n".join(f"aaaaaa{n}aaaaaa" for n in range(299)) + '"']
        + [f"{'a' * 9}{n}" for n in range(19_800)]
    ),
    "long-arguments": lambda: _with_args(f"{n:099}" for n in range(19_000)),
    "names-like-a-secrets": lambda: _with_args(["".join(f"{n:x}key=" for n in range(220_000))]),
    "sexagesimal": lambda: _with_args(["1" + ":1" * 990_000]),
    "long-key": lambda: V1 + f"? {'ab' * 990_000}\n: 1",
    "replicas": lambda: V1.replace("replicas: 2", "replicas: 2000").replace("    PS:", "    PS:\n      replicas: 2000"),
    **{
        f"repeated {unit}": lambda unit=unit: _repeating(unit)
        for unit in ("a=", "key=", "token=", "key ", "?a", "://a:", "://a:b@", "@", "{{ a", '--token "', "$")
    },
}


def _job(task):
    """What tfjob does with `src` before it needs a cluster."""
    for secret in secrets_in(load_documents(task.params)):
        task.hide(secret)
    intent = intent_from({"src": task.params["src"]}, task.warn)
    anchors = [render(intent, backend).anchor for backend in ("operator", "native")]
    assert changes(read_record(anchors[0]).identity, intent.identity) == []
    return {"bytes": len(json.dumps(anchors))}


def outcome(data, file):
    file.write_bytes(data)
    started = time.process_time()
    _soft, hard = resource.getrlimit(resource.RLIMIT_CPU)
    resource.setrlimit(resource.RLIMIT_CPU, (int(started) + MOST_CPU_SECONDS_A_FILE, hard))
    result = run_in_process(Operation({"src": {}}, _job), {"src": str(file)}, False, False, print)
    refusal = result.get("msg")
    return {"refusal": refusal and refusal[:150] + refusal[150:][-150:], "seconds": time.process_time() - started}


def main(folder, *arguments):
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    if arguments[0] in OUTSIZED:
        files = (OUTSIZED[name]().encode() for name in arguments)
    else:
        rng = random.Random(int(arguments[0]))
        files = (damaged(rng) for _ in range(int(arguments[1])))
    for data in files:
        print(json.dumps(outcome(data, Path(folder) / "job.yml")))


if __name__ == "__main__":
    main(*sys.argv[1:])
