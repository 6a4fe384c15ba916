"""The CPU time, on one thread, that our attacks and their peers take to win equally often."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from art.attacks.evasion import SaliencyMapMethod
from art.estimators.classification import PyTorchClassifier
from torch import Tensor, nn

import gr_fhadv
from benchmarks.common import SEED, WINDOW, row
from benchmarks.peers import SPAN, Outcome, Peers, Runner, from_image, measure, ours, to_image
from benchmarks.zoo_models import modulated, trained
from gr_fhadv.attacks import BPNTJSMA, make_attack
from gr_fhadv.datasets.generated import take
from gr_fhadv.models import Model
from gr_fhadv.waveform import HopPlan, WindowSet

STEP_LADDER = (1, 2, 3, 4, 6, 8, 12, 20)
Maker = Callable[[int, float], Runner]  # from the steps, and their size as a share of what the PSR allows


class Race:
    """Both sides get the fewest steps, and the better of two step sizes, that win as often as the weaker side can."""

    def __init__(self, model: Model, iq: Tensor, labels: Tensor, psr_db: float) -> None:
        self.model, self.iq, self.labels, self.psr_db = model.requires_grad_(False), iq, labels, psr_db
        self.peers = Peers(model, psr_db)

    def measure(self, name: str, runner: Runner) -> Outcome:
        return measure(name, runner, self.model, self.iq, self.labels)

    def _ours(self, method: str, steps: int, size: float) -> Runner:
        step = size * math.sqrt(10 ** (self.psr_db / 10) / 2)
        return ours(
            make_attack(method, self.psr_db, steps=steps, step=None if method == "l2-pgd" else step), self.model
        )

    def _tries(self, maker: Maker, steps: int) -> list[tuple[int, int, float]]:
        sizes = {min(1.5 / steps, 1), 0.5} if steps > 1 else {1}
        return [(self.measure("", maker(steps, size)).left(self.psr_db), steps, size) for size in sizes]

    def _fastest(self, makers: dict[str, Maker], most_left: int) -> Outcome:
        """The makers run one algorithm, so the first finds the settings for all."""
        tries = (min(self._tries(next(iter(makers.values())), steps)) for steps in STEP_LADDER)
        _, steps, size = next(found for found in tries if found[0] <= most_left or found[1] == STEP_LADDER[-1])
        runs = [self.measure(f"{name}, {steps} steps", make(steps, size)) for name, make in 2 * list(makers.items())]
        return min(runs, key=lambda outcome: outcome.seconds)

    def run(self, method: str) -> None:
        own, name = partial(self._ours, method), method.replace("-", "_")
        peers = {"foolbox": getattr(self.peers, name), "torchattacks": getattr(self.peers, f"torch_{name}")}
        weaker = max(min(self._tries(maker, STEP_LADDER[-1]))[0] for maker in (own, peers["foolbox"]))
        peer = self._fastest(peers, weaker + len(self.iq) // 100)
        self.compare(method, self._fastest({"ours": own}, peer.left(self.psr_db)), peer)

    def compare(self, name: str, *both: Outcome) -> None:
        count = len(self.iq)
        sides = [f"{o.name}: {o.seconds / count * 1e3:.3g} ms, won {1 - o.left(0) / count:.0%}" for o in both]
        title = f"{name}, {count} windows of {self.model.name} at {self.psr_db} dB"
        row(title, f"{both[1].seconds / both[0].seconds:.1f}x", " | ".join(sides))


def arts_jsma(race: Race) -> Runner:
    """Aimed at the other hop rate, with 400 pairs that together fill the budget."""
    classifier = PyTorchClassifier(race.peers.module, nn.CrossEntropyLoss(), (2, 256, 256), 4, clip_values=(0, 1))
    theta = math.sqrt(10 ** (race.psr_db / 10) * WINDOW / 800) / SPAN
    attack = SaliencyMapMethod(classifier, theta, gamma=400 / WINDOW, batch_size=len(race.iq), verbose=False)
    return lambda iq, labels: from_image(torch.from_numpy(attack.generate(to_image(iq).numpy(), np.eye(4)[labels ^ 2])))


def main() -> None:
    torch.set_num_threads(1)
    compact, batch = gr_fhadv.load_model("compact"), take(WindowSet(HopPlan(), (10.0,), 6, SEED), range(24))
    cnn, short = gr_fhadv.as_model(trained("cnn")), modulated(1024, SEED)
    for race in (Race(compact, batch.iq, batch.labels, -10), Race(cnn, *short, -15)):
        for method in ("l2-pgd", "pgd", "mi-fgsm"):
            race.run(method)
    slow = torch.nonzero(batch.labels < 2)[:4, 0]
    race = Race(compact, batch.iq[slow], batch.labels[slow], -10)
    race.compare("bpnt-jsma", race.measure("ours", ours(BPNTJSMA(), compact)), race.measure("ART", arts_jsma(race)))
