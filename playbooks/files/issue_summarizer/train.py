"""Train the issue summarizer, and store it as one .keras file."""

from __future__ import annotations

import argparse
import json
import statistics
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import places
from issues import Issue, sample_issues

FEWEST_ISSUES, MOST_HELD_OUT = 20, 500
TERMINATION_LOG = Path("/dev/termination-log")


def word_f1(titles: Sequence[list[str]], issues: Sequence[Issue]) -> float:
    """The mean overlap of words with the true titles, from 0 to 1."""
    scores = (
        2 * (Counter(title) & Counter(issue.title)).total() / (len(title) + len(issue.title))
        for title, issue in zip(titles, issues, strict=True)
    )
    return round(statistics.fmean(scores), 4)


def train(issues: list[Issue], epochs: int, learning_rate: float, model: Path) -> dict[str, object]:
    from summarizer import Summarizer  # TensorFlow takes seconds to load, so bad input is refused first.

    count = min(len(issues) // 10, MOST_HELD_OUT)
    held_out, training = issues[:count], issues[count:]
    print(f"Training on {len(training)} issues, with {len(held_out)} held out.")
    summarizer = Summarizer.untrained(training)
    summarizer.fit(training, epochs, learning_rate)
    summarizer.save(model)

    titles = Summarizer.load(model).titles([issue.body for issue in held_out])
    commonest = [word for word, _count in Counter(word for issue in training for word in issue.title).most_common(5)]
    return {
        "f1": word_f1(titles, held_out),
        "baseline_f1": word_f1([commonest] * len(held_out), held_out),
        "training_issues": len(training),
        "held_out_issues": len(held_out),
        "example_body": " ".join(held_out[0].body)[:200],
        "example_title": " ".join(titles[0])[:100],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input-data", required=True, help="a CSV file, plain or zipped; a path or gs://")
    parser.add_argument("--output-model", required=True, help="a path or gs://")
    parser.add_argument("--sample-size", type=int, default=100_000)
    parser.add_argument("--epochs", type=int, default=7)
    parser.add_argument("--learning-rate", type=float, default=0.005)
    arguments = parser.parse_args()
    if arguments.sample_size < FEWEST_ISSUES or arguments.epochs < 1:
        parser.error(f"--sample-size must be at least {FEWEST_ISSUES}, and --epochs at least 1")

    with tempfile.TemporaryDirectory() as scratch:
        places.check_writable(arguments.output_model)
        table = places.local_copy(arguments.input_data, Path(scratch))
        issues = sample_issues(table, arguments.sample_size, arguments.input_data)
        if len(issues) < FEWEST_ISSUES:
            raise SystemExit(f"{arguments.input_data} has {len(issues)} usable issues, and needs {FEWEST_ISSUES}.")
        model = Path(scratch) / "model.keras"
        metrics = train(issues, arguments.epochs, arguments.learning_rate, model)
        places.store(model, arguments.output_model)

    outputs = json.dumps({"model": arguments.output_model, **metrics}, ensure_ascii=False)
    if TERMINATION_LOG.exists():
        TERMINATION_LOG.write_text(outputs, encoding="utf-8")
    print(outputs)


if __name__ == "__main__":
    main()
