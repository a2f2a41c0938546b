"""Deterministic DDP that goes on from its last checkpoint. It takes as many steps as /work/limit allows by then."""

import hashlib
import json
import os
import sys
import time
from pathlib import Path

import torch
from torch import distributed, nn

steps, attempt = int(sys.argv[1]), os.environ["KUBETRAIN_ATTEMPT"]
run = Path("/work", os.environ["KUBETRAIN_RUN_NAME"])
run.mkdir(exist_ok=True)
distributed.init_process_group("gloo")
rank, world = distributed.get_rank(), distributed.get_world_size()


def from_rank_0(value):
    box = [value]
    distributed.broadcast_object_list(box)
    return box[0]


torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 1))
optimizer = torch.optim.Adam(model.parameters())
last, history = max(run.glob("*.pt"), default=None), []
if state := from_rank_0(last and torch.load(last)):
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    history = state["history"]

shared = nn.parallel.DistributedDataParallel(model)
while (step := len(history) + 1) <= steps:
    time.sleep(0.05)
    if from_rank_0(step > int(Path("/work/limit").read_text() or 0)):
        continue
    batch = torch.randn(12, 8, generator=torch.Generator().manual_seed(step))[rank::world]
    optimizer.zero_grad()
    nn.functional.mse_loss(shared(batch), batch.sum(1, keepdim=True)).backward()
    optimizer.step()
    history.append([step, world])
    if rank == 0 and step % 4 == 0:
        draft = run / f"{int(attempt):03}-{step:05}.part"
        torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "history": history}, draft)
        draft.replace(draft.with_suffix(".pt"))
    if rank == 0:
        with (run / "diary").open("a") as diary:
            print(attempt, step, world, file=diary)

weights = hashlib.sha256(b"".join(each.detach().numpy().tobytes() for each in model.parameters())).hexdigest()
Path("/dev/termination-log").write_text(json.dumps({"weights": weights, "history": history}))
distributed.barrier()
distributed.destroy_process_group()
os._exit(0)  # Gloo's threads can abort Python's own shutdown.
