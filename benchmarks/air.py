"""The over-the-air optimiser, and sending a prepared set. Times are one core's."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.common import RATE, SEED, row
from gr_fhadv import load_model, prepare
from gr_fhadv.attacks import StreamSettings
from gr_fhadv.compute import use_threads
from gr_fhadv.evaluation.preparing import PATTERNS, STEPS
from gr_fhadv.models.base import Model
from gr_fhadv.waveform import Transmitter
from gr_fhadv.waveform.stream import whole

FEW, MANY = 5, 55  # steps; the difference leaves out the setting up
SECONDS, PIECE = 4, 1 << 18


def cpu_time(action: Callable[[], Any]) -> float:
    began = time.process_time()
    action()
    return time.process_time() - began


def optimise(model: Model, label: int, steps: int | None) -> None:
    transmitter = Transmitter(label, seed=SEED)
    whole(StreamSettings(over_air=True, steps=steps).open(model), *transmitter.read(transmitter.period))


def send(model: Model, method: str) -> None:
    transmitter, attack = Transmitter(-1, seed=SEED, patterns=PATTERNS), StreamSettings(method).open(model)
    attack.warm_up()
    spent = sum(cpu_time(partial(attack.process, *transmitter.read(PIECE))) for _ in range(int(SECONDS * RATE / PIECE)))
    row(
        f"{method}, in the library",
        f"{SECONDS / spent:.1f}x real time",
        f"{attack.latency_samples / RATE:.4f} s behind",
    )


def main() -> None:
    use_threads(1)
    model = load_model("compact")
    _, few, many = (cpu_time(partial(optimise, model, 2, steps)) for steps in (FEW, FEW, MANY))
    row("BPNT-JSMA over the air, a step on a 54 ms burst", f"{1e3 * (many - few) / (MANY - FEW):.1f} ms")
    bursts = [cpu_time(partial(optimise, model, label, None)) for label in (0, 3)]
    row("the same, a whole burst", f"{np.mean(bursts):.1f} s")
    few, many = (cpu_time(partial(prepare, model, patterns=1, steps=steps)) for steps in (FEW, MANY))
    whole_set = PATTERNS * (few + (many - few) / (MANY - FEW) * STEPS)
    row(f"prepare, {PATTERNS} patterns of 4 classes", f"{whole_set:.0f} core-seconds", f"scaled up from {MANY} steps")
    for method in ("prepared", "generator"):
        send(model, method)
