"""Our attacks and their peers in turn, on the same model, windows and threads."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import foolbox
import numpy as np
import torch
import torchattacks
from art.attacks.evasion import SaliencyMapMethod
from art.estimators.classification import PyTorchClassifier
from torch import Tensor, nn

import gr_fhadv
from benchmarks.common import SEED, WINDOW, row, timed
from gr_fhadv.attacks import BPNTJSMA, IFGSM, MIFGSM, PGD, Attack
from gr_fhadv.datasets.generated import take
from gr_fhadv.waveform import HopPlan, WindowSet

PSR_DB = -10
EPSILON = math.sqrt(10 ** (PSR_DB / 10) / 2)  # for unit signal power
SPAN = 16.0  # peers want features from 0 to 1
PEER_BATCH = 8  # their fastest on a CPU
EASY_ROWS = [row for row in range(32) if row % 4 < 2]  # the 500 hop/s classes
STEP_LADDER = (2, 3, 4, 6, 8, 12, 20)
Runner = Callable[[Tensor, Tensor], Tensor]


class Signed(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, unit: Tensor) -> Tensor:
        return self.model(from_unit(unit)) / 10  # else their cross-entropy gradients underflow on sure windows


def to_unit(iq: Tensor) -> Tensor:
    return torch.view_as_real(iq)[:, None] / SPAN + 0.5


def from_unit(unit: Tensor) -> Tensor:
    return torch.view_as_complex((unit.reshape(len(unit), -1, 2) - 0.5) * SPAN)


class Outcome(NamedTuple):
    name: str
    seconds: float
    successes: int
    windows: int
    psr_db: float

    @property
    def each(self) -> float:
        """Seconds for each success; a lower bound if there was none."""
        return self.seconds / max(self.successes, 1)

    def __str__(self) -> str:
        return f"{self.name}: {self.each * 1e3:.1f} ms, ASR {self.successes / self.windows:.0%}, {self.psr_db:.1f} dB"


class Contest:
    def __init__(self) -> None:
        self.model = gr_fhadv.load_model("compact").requires_grad_(False)
        self.signed = Signed(self.model).eval()
        self.foolbox = foolbox.PyTorchModel(self.signed, (0, 1))
        self.batch = take(WindowSet(HopPlan(), (10.0,), 12, SEED), range(48))

    def measure(self, name: str, runner: Runner, rows: Sequence[int] = range(48), warm: bool = True) -> Outcome:
        iq, labels, count = self.batch.iq[list(rows)], self.batch.labels[list(rows)], len(rows)
        if warm:
            runner(iq[:2], labels[:2])
        seconds, perturbed = timed(lambda: runner(iq, labels))
        successes = int((self.model(perturbed).argmax(1) != labels).sum())
        return Outcome(name, seconds, successes, count, 10 * math.log10((perturbed - iq).abs().square().mean()))

    def ours(self, attack: Attack, rows: Sequence[int] = range(48)) -> Outcome:
        return self.measure("ours", lambda iq, labels: attack(self.model, iq, labels, signal_power=1).iq, rows)

    def peer(self, name: str, attack: Runner) -> Outcome:
        def runner(iq: Tensor, labels: Tensor) -> Tensor:
            parts = zip(iq.split(PEER_BATCH), labels.split(PEER_BATCH), strict=True)
            return torch.cat([from_unit(attack(to_unit(part), truth)) for part, truth in parts])

        return self.measure(name, runner)

    def peers(self, method: str, steps: int) -> list[Outcome]:
        epsilon, name = EPSILON / SPAN, f"{steps} steps"
        step = epsilon * max(1.5 / steps, 1 / 3)
        if method == "l2-pgd":
            attack = foolbox.attacks.L2PGD(rel_stepsize=max(2 / steps, 0.4), steps=steps, random_start=False)
            radius = epsilon * math.sqrt(2 * WINDOW)
            return [self.peer(f"foolbox, {name}", lambda x, y: attack.run(self.foolbox, x, y, epsilon=radius))]
        first, second = {
            "i-fgsm": (torchattacks.BIM, foolbox.attacks.LinfBasicIterativeAttack),
            "mi-fgsm": (torchattacks.MIFGSM, foolbox.attacks.LinfMomentumIterativeFastGradientMethod),
            "pgd": (torchattacks.PGD, foolbox.attacks.LinfPGD),
        }[method]
        attack = second(abs_stepsize=step, steps=steps)
        return [
            self.peer(f"torchattacks, {name}", first(self.signed, eps=epsilon, alpha=step, steps=steps)),
            self.peer(f"foolbox, {name}", lambda x, y: attack.run(self.foolbox, x, y, epsilon=epsilon)),
        ]

    def best_peer(self, method: str, successes: int) -> Outcome:
        """With the fewest steps that match `successes`, or else the peers' own best, to within one window."""
        successes = min(successes, max(outcome.successes for outcome in self.peers(method, STEP_LADDER[-1])))
        for steps in STEP_LADDER:
            outcomes = self.peers(method, steps)
            if enough := [outcome for outcome in outcomes if outcome.successes >= successes - 1]:
                break
        return min(enough or outcomes, key=lambda outcome: outcome.each)

    def art(self) -> Outcome:
        """Aimed at the other hop rate, on the easy classes, with 400 pairs that together fill the budget."""
        classifier = PyTorchClassifier(self.signed, nn.CrossEntropyLoss(), (1, WINDOW, 2), 4, clip_values=(0, 1))
        theta = EPSILON * math.sqrt(WINDOW / 400) / SPAN
        attack = SaliencyMapMethod(classifier, theta, gamma=400 / WINDOW, batch_size=len(EASY_ROWS), verbose=False)

        def runner(iq: Tensor, labels: Tensor) -> Tensor:
            return from_unit(torch.from_numpy(attack.generate(to_unit(iq).numpy(), np.eye(4)[labels ^ 2])))

        return self.measure("ART", runner, EASY_ROWS, warm=False)


def compare(name: str, ours: Outcome, peer: Outcome) -> None:
    row(name, f"{'' if peer.successes else 'over '}{peer.each / ours.each:.1f}x", f"{ours} | {peer}")


def main() -> None:
    contest = Contest()
    default = contest.ours(BPNTJSMA())
    row("BPNT-JSMA, defaults", "", str(default))
    row("BPNT-JSMA, defaults, one window", "", str(contest.ours(BPNTJSMA(), [0])))
    row("BPNT-JSMA, spectral", "", str(contest.ours(BPNTJSMA(preset="spectral"))))
    art = contest.art()
    for preset, step in (("default", 0.4), ("spectral", 0.5)):
        quick = BPNTJSMA(preset=preset, step=step, price=0.3, trim=0)
        name = f"BPNT-JSMA ({preset}, step {step}, no trim)"
        compare(f"{name}, ART's JSMA", contest.ours(quick, EASY_ROWS), art)
        ours = contest.ours(quick)
        compare(f"{name}, L-inf PGD", ours, contest.best_peer("pgd", ours.successes))
        compare(f"{name}, L2 PGD", ours, contest.best_peer("l2-pgd", ours.successes))
    for name, kind in {"i-fgsm": IFGSM, "mi-fgsm": MIFGSM, "pgd": PGD}.items():
        ours = contest.ours(kind())
        same = min(contest.peers(name, kind.default_steps), key=lambda outcome: outcome.each)
        compare(f"{name}, the same step cap", ours, same)
        compare(f"{name}, the peer's fewest steps", ours, contest.best_peer(name, ours.successes))
