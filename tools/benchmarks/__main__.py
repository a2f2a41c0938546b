"""Measures each row beside its peer on the test cluster, and prints a Markdown table. Arguments choose benchmarks."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))  # For `support`.

from . import distant, recovery, runner, scale, sources, starting, transfer, unchanged, waiting

BENCHMARKS = {
    "tasks": unchanged.tasks,
    "sweep": distant.sweeps,
    "loop": distant.loop,
    "files": sources.many_files,
    "shards": sources.large_files,
    "transfer": transfer.gibibyte,
    "download": sources.download,
    "start": starting.torchjob,
    "scale": scale.many_jobs,
    "failure": waiting.failure,
    "quiet": waiting.quiet,
    "pets": unchanged.pets,
    "recovery": recovery.after_events,
    "supervisor": recovery.supervisor_memory,
    "runner": runner.overhead,
}

chosen = sys.argv[1:] or list(BENCHMARKS)
if not set(chosen) <= BENCHMARKS.keys():
    sys.exit(f"Choose among: {', '.join(BENCHMARKS)}")
print("| Work | kubetrain.core | Beside | Target | Met |\n|---|---|---|---|---|")
for name in chosen:
    with tempfile.TemporaryDirectory() as folder:
        for row in BENCHMARKS[name](Path(folder)):
            met = row.target and ("yes" if row.met else "no")
            print(f"| {row.work} | {row.ours} | {row.beside} | {row.target} | {met} |", flush=True)
