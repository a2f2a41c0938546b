"""The training loop. It goes on from the last checkpoint, and saves one when it is told to stop."""

from __future__ import annotations

import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch
from breeds import Pet
from classifier import Classifier, varied
from group import Group
from run_folder import RunFolder
from torch.nn.parallel import DistributedDataParallel

SECONDS_BETWEEN_CHECKPOINTS = 60
STEPS_BETWEEN_REPORTS = 5


@dataclass(frozen=True)
class Batches:
    """Each batch follows from its step alone, so a resumed run sees the pictures that an undisturbed one would."""

    pets: list[Pet]
    size: int
    epochs: int

    @property
    def steps(self) -> int:
        return self.epochs * (len(self.pets) // self.size)

    def at(self, step: int) -> list[Pet]:
        epoch, number = divmod(step, len(self.pets) // self.size)
        return random.Random(epoch).sample(self.pets, len(self.pets))[number * self.size :][: self.size]


class Training:
    def __init__(self, classifier: Classifier, batches: Batches, group: Group, folder: RunFolder) -> None:
        self.classifier, self.batches, self.group, self.folder = classifier, batches, group, folder
        # Rank 0 reads for all, since nodes may see different files on a network volume.
        state = group.leaders(_read(folder.last_checkpoint()) if group.leads else {})
        if state:
            classifier.model.load_state_dict(state["model"])
            classifier.optimizer.load_state_dict(state["optimizer"])
            group.say(f"Resuming from step {state['step']}.")
        self.step = self.first_step = state.get("step", 0)
        # A static graph may have weights that it never uses, as DINOv2's mask token.
        self.model = DistributedDataParallel(classifier.model.train(), static_graph=True)

    def run(self) -> None:
        signals: list[int] = []
        signal.signal(signal.SIGTERM, lambda number, _frame: signals.append(number))
        saved_at, stopping = time.monotonic(), 0.0
        while self.step < self.batches.steps and not stopping:
            # All stop at the same step, whichever got the signal.
            loss, stopping = self.group.totals(self._take_step(), len(signals))
            is_last = self.step == self.batches.steps
            if is_last or self.step % STEPS_BETWEEN_REPORTS == 0:
                self.group.say(f"Step {self.step} of {self.batches.steps}: loss {loss:.3f}")
            if self.group.leads and (stopping or is_last or time.monotonic() > saved_at + SECONDS_BETWEEN_CHECKPOINTS):
                self._save()
                saved_at = time.monotonic()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if stopping:
            self.group.leave(128 + signal.SIGTERM)
        if signals:
            sys.exit(128 + signal.SIGTERM)

    def _take_step(self) -> float:
        """Returns this process's part of the batch's mean loss."""
        pets = self.group.share(self.batches.at(self.step))
        with ThreadPoolExecutor() as pool:
            pictures = list(pool.map(lambda pet: varied(pet.picture(), random.Random(f"{self.step} {pet}")), pets))
        scores = self.model(self.classifier.pixels(pictures)).logits
        labels = self.classifier.labels([pet.breed for pet in pets])
        loss = torch.nn.functional.cross_entropy(scores, labels, reduction="sum") / self.batches.size
        self.classifier.optimizer.zero_grad()
        (loss * self.group.size).backward()  # DDP averages over processes, whose shares may differ in size.
        self.classifier.scale_rates(1 - self.step / self.batches.steps)
        self.classifier.optimizer.step()
        self.step += 1
        return loss.item()

    def _save(self) -> None:
        state = {"model": self.classifier.model.state_dict(), "optimizer": self.classifier.optimizer.state_dict()}
        with self.folder.new_checkpoint(self.step) as path:
            torch.save({**state, "step": self.step}, path)
        print(f"Saved step {self.step}.")


def _read(checkpoint: Path | None) -> dict:
    return torch.load(checkpoint, map_location="cpu", weights_only=True) if checkpoint else {}
