"""This process's place among those that torchrun started; a lone process is rank 0 of 1."""

import atexit
import os
from importlib import import_module

import torch
from torch import Tensor, distributed

from gr_fhadv.compute import pick_device


class Team:
    def __init__(self, device: str | torch.device = "cpu") -> None:
        self.rank = int(os.environ.get("RANK", 0))
        self.size = int(os.environ.get("WORLD_SIZE", 1))
        own_gpu = self.size > 1 and str(device) == "cuda"
        self.device = pick_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if own_gpu else device)
        if self.size > 1 and not distributed.is_initialized():
            # Optimisers load this module, whose default arguments would keep an existing group alive for good.
            # Its threads would then free tensors while Python shuts down, which aborts the process.
            import_module("torch.distributed.nn")
            distributed.init_process_group("cpu:gloo,cuda:nccl" if self.device.type == "cuda" else "gloo")
            atexit.register(distributed.destroy_process_group)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def add_up(self, tensor: Tensor) -> Tensor:
        """Replace `tensor` by its sum over all ranks. Only tensors cross the network, never pickles."""
        if self.size > 1:
            distributed.all_reduce(tensor)
        return tensor

    def share(self, content: bytes, sender: int = 0) -> bytes:
        """One rank's bytes, on every rank, so that the machines need no common file system."""
        if self.size == 1:
            return content
        length = int(self.add_up(torch.tensor(len(content) if self.rank == sender else 0)))
        if not length:
            return b""
        buffer = torch.frombuffer(bytearray(content if self.rank == sender else length), dtype=torch.uint8)
        distributed.broadcast(buffer, sender)
        return bytes(buffer.numpy())
