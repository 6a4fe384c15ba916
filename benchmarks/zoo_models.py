"""Small modulation classifiers, trained on signals made here, and the ways in which people mask their gradients."""

import math
import os
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from gr_fhadv.waveform.layouts import in_layout

WINDOW, SYMBOL = 128, 8  # samples, as in RadioML 2016
LABELS = ("BPSK", "QPSK", "PAM4", "OOK", "CPFSK", "FM")
SMALL = ("cnn", "lstm", "hardened", "rounded", "saturated", "randomised", "opaque")
HARDENED_PSR_DB = -15
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gr-fhadv" / "zoo-1"
_POINTS = torch.tensor([[1, -1, 1, -1], [1, 1j, -1, -1j], [-3, -1, 1, 3], [0, 1, 0, 1]])


def modulated(count: int, seed: int, snr_db: tuple[float, float] | None = (10, 20)) -> tuple[Tensor, Tensor]:
    """complex [count, WINDOW] of unit signal power with random phase, timing and carrier error, and their labels."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        labels, length = torch.arange(count) % len(LABELS), 2 * WINDOW
        choices = torch.randint(4, (count, length // SYMBOL))
        impulses = torch.zeros(count, length, dtype=torch.complex64)
        impulses[:, ::SYMBOL] = _POINTS[labels.clamp_max(3)[:, None], choices]
        symbol_rates = torch.fft.fftfreq(length).abs() * SYMBOL
        raised_cosine = torch.cos(math.pi / 2 * ((symbol_rates - 0.325) / 0.35).clamp(0, 1)).square()
        linear = torch.fft.ifft(torch.fft.fft(impulses) * raised_cosine)
        keyed = (choices % 2 - 0.5).repeat_interleave(SYMBOL, 1) * math.pi / SYMBOL
        speech = torch.fft.ifft(torch.fft.fft(torch.randn(count, length)) * (symbol_rates < 0.2)).real * 0.8
        phase = torch.where(labels[:, None] == 4, keyed, speech).cumsum(1)
        iq = torch.where(labels[:, None] < 4, linear, torch.exp(1j * phase))
        iq = iq.gather(1, torch.randint(WINDOW, (count, 1)) + torch.arange(WINDOW))
        turns = torch.rand(count, 1) + (torch.rand(count, 1) - 0.5) * 1e-3 * torch.arange(WINDOW)
        iq = iq * torch.exp(2j * math.pi * turns) / iq.abs().square().mean(1, keepdim=True).sqrt()
        if snr_db:
            iq += torch.randn_like(iq) * 10 ** (-torch.empty(count, 1).uniform_(*snr_db) / 20)
        return iq, labels


class Network(nn.Module):
    window, labels, sample_rate, layout = WINDOW, LABELS, 1e6, "[2, n]"


class CNN(Network):
    def __init__(self) -> None:
        super().__init__()
        sizes = ((2, 24, 8, 4), (24, 32, 5, 2), (32, 32, 3, 1))
        self.features = nn.Sequential(*(layer for size in sizes for layer in (nn.Conv1d(*size), nn.ReLU())))
        self.head = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, len(LABELS)))

    def forward(self, planes: Tensor) -> Tensor:
        return self.head(self.features(planes).mean(2))


class LSTM(Network):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Conv1d(2, 32, 16, 8), nn.ReLU())
        self.lstm, self.head = nn.LSTM(32, 32, batch_first=True), nn.Linear(32, len(LABELS))

    def forward(self, planes: Tensor) -> Tensor:
        return self.head(self.lstm(self.embed(planes).transpose(1, 2))[0].mean(1))


class Masked(Network):
    """`opaque` hides the network from autograd and from hooks, as a remote or compiled model is hidden."""

    def __init__(self, network: nn.Module, how: str) -> None:
        super().__init__()
        self.how, self.hidden = how, (network,)
        self.network = None if how == "opaque" else network

    def forward(self, planes: Tensor) -> Tensor:
        if self.how == "rounded":
            return self.network((planes * 16).round() / 16)
        if self.how == "saturated":
            return (1000 * self.network(planes)).softmax(1)
        if self.how == "randomised":
            return self.network(planes + 0.15 * torch.randn_like(planes))
        return self.hidden[0](planes.detach()).detach()


def _hardening(network: nn.Module, planes: Tensor, labels: Tensor) -> Tensor:
    """Two steps of L2 PGD, written out so that the zoo does not depend on the attacks that it judges."""
    radius, delta = math.sqrt(WINDOW * 10 ** (HARDENED_PSR_DB / 10)), torch.zeros_like(planes)
    for length in (radius, radius / 2):
        loss = functional.cross_entropy(network(planes + delta.requires_grad_()), labels)
        (slope,) = torch.autograd.grad(loss, delta)
        delta = (delta.detach() + length * functional.normalize(slope, dim=(1, 2), eps=1e-30)).renorm(2, 0, radius)
    return planes + delta


def trained(name: str) -> nn.Module:
    """The "cnn", "lstm" or "hardened" network. The first call trains it, for about ten seconds."""
    torch.manual_seed(0)
    network, file = LSTM() if name == "lstm" else CNN(), CACHE / f"{name}.safetensors"
    if not file.exists():
        steps, hardened = 2000, name == "hardened"
        if hardened:
            network, steps = trained("cnn").requires_grad_(), 1000
        iq, labels = modulated(30_000, seed=1)
        planes, optimiser = in_layout(iq, "[2, n]"), torch.optim.Adam(network.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
        for rows in torch.randint(len(iq), (steps, 96)):
            batch = _hardening(network, planes[rows], labels[rows]) if hardened else planes[rows]
            optimiser.zero_grad()
            functional.cross_entropy(network(batch), labels[rows]).backward()
            optimiser.step()
            schedule.step()
        CACHE.mkdir(parents=True, exist_ok=True)
        save_file(network.state_dict(), file)
    network.load_state_dict(load_file(file))
    return network.eval().requires_grad_(False)


def small_model(name: str) -> nn.Module:
    return trained(name) if name in SMALL[:3] else Masked(trained("cnn"), name).eval()
