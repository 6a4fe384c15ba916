"""`strongest` and BPNT-JSMA against other libraries' attacks, on our networks and on small modulation classifiers.

It takes about 12 minutes of one core. Name models to run only those: `python -m benchmarks.zoo cnn opaque`.
"""

import math
import sys
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

import gr_fhadv
from benchmarks.common import SEED, row
from benchmarks.peers import Outcome, Peers, Runner, measure, ours
from benchmarks.zoo_models import SMALL, modulated, small_model
from gr_fhadv.attacks import BPNTJSMA, L2PGD, Strongest
from gr_fhadv.datasets.generated import take
from gr_fhadv.models import Model
from gr_fhadv.models.names import SHIPPED
from gr_fhadv.models.stand_ins import Averaged
from gr_fhadv.waveform import HopPlan, WindowSet

TUNING_SEED = 4711
GRIDS = {
    "l2_pgd": (0.15, 0.4, 1.0),
    "ddn": (0.3, 1.0, 3.0),
    "fmn": (0.3, 1.0, 3.0),
    "apgd": ("ce", "dlr"),
    "square": (0.1, 0.8),
}
MINIMUM_NORM = ("ddn", "fmn")
WITHOUT_GRADIENT = ("opaque", "ridge")


class Kind(NamedTuple):
    """How one kind of model is tried. The PSR leaves some windows standing, so that attacks can be told apart."""

    windows: int
    tuning_windows: int
    psr_db: float
    steps: dict[str, int]
    tuned_on: str


LONG = Kind(24, 8, -14, {"l2_pgd": 40, "ddn": 100, "fmn": 100, "apgd": 40, "square": 100}, "compact")
SHORT = Kind(300, 96, -18, {"l2_pgd": 100, "ddn": 100, "fmn": 100, "apgd": 100, "square": 2000}, "cnn")


@cache
def model_named(name: str) -> Model:
    return gr_fhadv.load_model(small_model(name) if name in SMALL else name).requires_grad_(False)


def windows_for(kind: Kind, count: int, seed: int) -> tuple[Tensor, Tensor]:
    if kind is SHORT:
        return modulated(count, seed)
    return take(WindowSet(HopPlan(), (10.0,), count // 4, seed), range(count))[:2]


@cache
def tuned(name: str, peer: str) -> float | str:
    """The peer's best setting on other windows: by mean PSR for a minimum-norm attack, and otherwise by wins."""
    kind, model = SHORT if name in SMALL else LONG, model_named(name)
    windows, make = windows_for(kind, kind.tuning_windows, TUNING_SEED), getattr(Peers(model, kind.psr_db), peer)

    def badness(setting: float | str) -> float:
        outcome = measure(peer, make(min(kind.steps[peer], 500), setting), model, *windows)
        return float(outcome.psr_db.clamp(-60, 0).mean()) if peer in MINIMUM_NORM else outcome.left(kind.psr_db)

    return min(GRIDS[peer], key=badness)


def at_full_power(runner: Runner, psr_db: float) -> Runner:
    """A win on the boundary of a randomised model is a coin's toss, so such perturbations are scaled to the PSR."""

    def run(iq: Tensor, labels: Tensor) -> Tensor:
        direction = torch.nn.functional.normalize(runner(iq, labels) - iq)
        return iq + direction * math.sqrt(iq.shape[1] * 10 ** (psr_db / 10))

    return run


def peers_on(name: str, kind: Kind, windows: tuple[Tensor, Tensor]) -> Iterator[Outcome]:
    model, randomised = model_named(name), name == "randomised"
    peers = Peers(Averaged(model, 4) if randomised else model, kind.psr_db)
    for peer in ["square"] if name in WITHOUT_GRADIENT else GRIDS:
        own_tuning = name in ("lstm", "hardened") and peer != "square"
        runner = getattr(peers, peer)(kind.steps[peer], tuned(name if own_tuning else kind.tuned_on, peer))
        yield measure(peer, at_full_power(runner, kind.psr_db) if randomised else runner, model, *windows)


def ours_on(name: str, psr_db: float, windows: tuple[Tensor, Tensor]) -> Iterator[Outcome]:
    model, attacks = model_named(name), {"strongest": Strongest(psr_db=psr_db)}
    if name not in WITHOUT_GRADIENT:
        attacks |= {"l2-pgd": L2PGD(psr_db=psr_db), "bpnt-jsma": BPNTJSMA(psr_db=psr_db, trim=0)}
    return (measure(method, ours(attack, model), model, *windows) for method, attack in attacks.items())


def least_power(name: str, windows: tuple[Tensor, Tensor]) -> Iterator[Outcome]:
    model = model_named(name)
    attacks = {"bpnt-jsma": BPNTJSMA(), "spectral, trim 24": BPNTJSMA(preset="spectral", trim=24)}
    return (measure(method, ours(attack, model), model, *windows) for method, attack in attacks.items())


def contest(name: str) -> None:
    kind = SHORT if name in SMALL else LONG
    windows, psr_db = windows_for(kind, kind.windows, SEED), -10 if name == "ridge" else kind.psr_db
    clean = measure("none", lambda iq, _: iq, model_named(name), *windows)
    own, peers = list(ours_on(name, psr_db, windows)), list(peers_on(name, kind._replace(psr_db=psr_db), windows))
    left = ", ".join(f"{each.name} {each.left(psr_db)} ({each.seconds:.1f} s)" for each in (clean, *own, *peers))
    verdict = f"{own[0].left(psr_db)} against {min(each.left(psr_db) for each in peers)}"
    row(f"{name}: left of {kind.windows} at {psr_db} dB", verdict, left)
    if name in (*SHIPPED, "cnn", "lstm", "hardened"):
        found = [*least_power(name, windows), *(each for each in peers if each.name in MINIMUM_NORM)]
        row(f"{name}: median PSR", "", ", ".join(f"{o.name} {o.median_db:.2f} dB ({o.seconds:.2f} s)" for o in found))


def main(names: tuple[str, ...] = ()) -> None:
    torch.set_num_threads(1)
    for name in names or (*SMALL, *SHIPPED, "ridge"):
        contest(name)


if __name__ == "__main__":
    main(tuple(sys.argv[1:]))
