"""Telling models apart by what they do, for resuming. A user's model may take its behaviour from any file."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import torch
from torch import Tensor

from gr_fhadv.compute import use_threads
from gr_fhadv.models.adapter import evaluating
from gr_fhadv.models.base import Model
from gr_fhadv.resume import digest
from gr_fhadv.waveform.channel import unit_noise


def _respond(model: Model, iq: Tensor) -> list[Tensor]:
    """The logits and, if there is one, their gradient."""
    torch.manual_seed(0)
    iq = iq.to(model.device).clone().requires_grad_()
    response = [model(iq)]
    if model.device.type == "cpu":  # a GPU's backward pass does not repeat bit for bit
        with suppress(RuntimeError):
            response += torch.autograd.grad(response[0][:, 0].sum(), iq)
    return response


def behaviour(model: Model, windows: Tensor | None = None) -> str:
    """A digest of the model's weights, layers, window, rate and classes, and of its response to a fixed probe.

    windows: complex [batch, model.window] to add to the probe, such as the first few of the data.
    """
    noise, tone = unit_noise(model.window, 0), torch.exp(0.3j * torch.arange(model.window))
    probe = torch.stack([noise, 0.01 * (tone + 0.1 * noise), *([] if windows is None else windows.cpu())])
    # One thread, because the last bits of a sum depend on how many share it.
    with torch.random.fork_rng([]), evaluating(model), ThreadPoolExecutor(1, "", use_threads, (1,)) as pool:
        response = pool.submit(_respond, model, probe).result()
    layers = re.sub("0x[0-9a-f]+", "", repr(model))  # without addresses in memory
    return digest(model.fingerprint(), layers, model.window, model.sample_rate, model.labels, model.plan, response)
