"""The processes that train together."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn, TypeVar

import torch
from torch import distributed

Item = TypeVar("Item")


class Group:
    def __init__(self) -> None:
        self.local_rank = int(os.environ["LOCAL_RANK"])
        if torch.cuda.is_available():
            self.device = torch.device("cuda", self.local_rank)
            torch.cuda.set_device(self.device)
            distributed.init_process_group("nccl", device_id=self.device)
        else:
            self.device = torch.device("cpu")
            distributed.init_process_group("gloo")
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()
        self.leads = self.rank == 0

    def say(self, message: str) -> None:
        if self.leads:
            print(message)

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.rank :: self.size]

    def totals(self, *values: float) -> list[float]:
        sums = torch.tensor(values, dtype=torch.float32, device=self.device)
        distributed.all_reduce(sums)
        return sums.tolist()

    def gathered(self, items: list[Item]) -> list[Item]:
        parts: list[Any] = [None] * self.size
        distributed.all_gather_object(parts, items)
        return [item for part in parts for item in part]

    def leaders(self, value: Item) -> Item:
        """The value that rank 0 gave."""
        box = [value]
        distributed.broadcast_object_list(box)
        return box[0]

    def leave(self, exit_code: int = 0) -> NoReturn:
        """Ends the process without Python's own shutdown, which Gloo's threads abort now and then."""
        distributed.barrier()
        distributed.destroy_process_group()
        sys.stdout.flush()
        os._exit(exit_code)
