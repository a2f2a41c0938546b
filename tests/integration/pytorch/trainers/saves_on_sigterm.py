"""Saves on SIGTERM while DataLoader workers run. Rank 0 takes SAVE seconds, and the others leave at once."""

import os
import signal
import sys
import time
from pathlib import Path

import torch

stop = []
signal.signal(signal.SIGTERM, lambda *_: stop.append(True))
checkpoint = Path(os.environ["KUBETRAIN_OUTPUT_DIR"], "checkpoint")
if os.environ["KUBETRAIN_ATTEMPT"] != "0":
    print("checkpoint found:", checkpoint.exists())
    sys.exit()

torch.distributed.init_process_group("gloo")
for step, _ in enumerate(torch.utils.data.DataLoader(range(10**6), num_workers=2)):
    if step == 3:
        print("training", flush=True)
    time.sleep(0.1)
    if stop:
        # As a distributed checkpoint does. It needs the store that torchrun serves.
        torch.distributed.barrier(torch.distributed.new_group(backend="gloo"))
        if torch.distributed.get_rank() == 0:
            time.sleep(float(os.environ["SAVE"]))
            checkpoint.touch()
        sys.exit(143)
