"""Trains a line under the library that the argument names, and reports the world that the process saw."""

import json
import os
import sys
from pathlib import Path

import torch
from torch import distributed, nn

POINTS = [{"x": torch.tensor([x / 32]), "labels": torch.tensor([3 * x / 32])} for x in range(32)]


class Line(nn.Module):
    def __init__(self):
        super().__init__()
        self.line = nn.Linear(1, 1, bias=False)
        nn.init.constant_(self.line.weight, float(os.environ["KUBETRAIN_INDEX"]))  # Only one world makes them agree.

    def forward(self, x, labels):
        return {"loss": nn.functional.mse_loss(self.line(x), labels)}


def fit(model, optimizer, batches, backward):
    for _ in range(10):
        for batch in batches:
            optimizer.zero_grad()
            backward(model(**batch)["loss"])
            optimizer.step()


def with_ddp(model):
    distributed.init_process_group()
    rank, world = distributed.get_rank(), distributed.get_world_size()
    batches = torch.utils.data.DataLoader(POINTS[rank::world], batch_size=4, num_workers=1)
    shared = nn.parallel.DistributedDataParallel(model)
    fit(shared, torch.optim.SGD(model.parameters(), 0.5), batches, torch.Tensor.backward)
    return rank, world


def with_accelerate(model):
    from accelerate import Accelerator

    accelerator = Accelerator()
    parts = model, torch.optim.SGD(model.parameters(), 0.5), torch.utils.data.DataLoader(POINTS, batch_size=4)
    fit(*accelerator.prepare(*parts), accelerator.backward)
    return accelerator.process_index, accelerator.num_processes


def with_lightning(model):
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch):
            return self.model(**batch)["loss"]

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.5)

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    sizes = {"num_nodes": int(os.environ["PET_NNODES"]), "devices": int(os.environ["PET_NPROC_PER_NODE"])}
    trainer = lightning.Trainer(strategy="ddp", max_epochs=10, **sizes, **quiet)
    trainer.fit(Module(), torch.utils.data.DataLoader(POINTS, batch_size=4))
    return trainer.global_rank, trainer.world_size


def with_transformers(model):
    from transformers import Trainer, TrainingArguments

    rates = {"learning_rate": 0.5, "optim": "sgd", "lr_scheduler_type": "constant", "num_train_epochs": 10}
    arguments = TrainingArguments("/tmp/run", per_device_train_batch_size=4, save_strategy="no", **rates)
    Trainer(model, arguments, train_dataset=POINTS).train()
    return arguments.process_index, arguments.world_size


line = Line()
rank, world = globals()[f"with_{sys.argv[1]}"](line)
report = json.dumps({"rank": rank, "world": world, "slope": line.line.weight.item()})
print(f"\nREPORT {report}\n", end="")
Path("/dev/termination-log").write_text(report)
distributed.barrier()
distributed.destroy_process_group()
os._exit(0)  # Gloo's threads can abort Python's own shutdown.
