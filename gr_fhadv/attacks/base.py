"""The interface of all attacks on windows. A method gives `run`; this holds it to its budget and judges it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from gr_fhadv.attacks.budget import features_of
from gr_fhadv.attacks.digital.found import Found, solve_checked
from gr_fhadv.attacks.problem import AttackResult, Problem
from gr_fhadv.attacks.registry import DEFAULT_PSR_DB
from gr_fhadv.compute import keep_freed_memory, rows_per_batch
from gr_fhadv.errors import require
from gr_fhadv.models.adapter import as_model, evaluating, prefer_layout, window_of
from gr_fhadv.models.checks import Checks
from gr_fhadv.waveform.layouts import in_layout, layout_of, to_complex

_BATCHES_AT_ONCE = 8  # bounds memory, and leaves enough unfinished windows to fill a batch


@dataclass(kw_only=True)
class Attack:
    """psr_db: caps each window's perturbation power, in dB over the clean signal's; -10 unless `epsilon` is given.
    epsilon: caps the change to one I or Q value, relative to the window's RMS.
    margin: the lead in logits that a wrong class must reach before the attack stops.
    seed: seeds every random choice.
    """

    psr_db: float | None = None
    epsilon: float | None = None
    margin: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        require(self.epsilon is None or 0 < self.epsilon < math.inf, "epsilon must be a positive number")
        require(self.psr_db is None or -200 <= self.psr_db <= 60, "the PSR must lie from -200 to 60 dB")
        require(self.margin >= 0, "the margin must not be negative")
        if self.psr_db is None and self.epsilon is None:
            self.psr_db = DEFAULT_PSR_DB

    @property
    def step_cap(self) -> int | None:
        """The most steps for a window, if the method counts steps."""
        return None

    def run(self, problem: Problem) -> Tensor:
        """The perturbation, complex [rows, n]. It need not keep to the budget."""
        raise NotImplementedError

    def solve(self, problem: Problem) -> AttackResult:
        """Check the model, project what `run` finds onto the budget, and judge it."""
        return solve_checked(problem, self._find)

    def _find(self, problem: Problem, checks: Checks) -> Found:
        found, delta = Found(problem, several_windows=True), self.run(problem).detach().contiguous().clone()
        found.delta, rows = features_of(delta), torch.arange(len(delta), device=delta.device)
        found.spent = problem.budget().project(rows, found.delta)
        found.logits = problem.logits(delta)
        found.stuck &= not found.spent.any()  # many attacks return a window unchanged where they fail
        return found

    def __call__(
        self,
        model: nn.Module,
        iq: Any,
        labels: Any = None,
        *,
        targets: Any = None,
        signal_power: Any = None,
        mask: Tensor | None = None,
    ) -> AttackResult:
        """Attack windows, which are left as they are.

        iq: complex [batch, n], or real [batch, 2, n], [batch, n, 2] or [batch, 1, 2, n].
        labels: [batch] true classes; None evades the model's own. targets: a class, or [batch] of them.
        signal_power: clean power, a number or [batch]. mask: bool [batch, n], the samples that may change.
        """
        keep_freed_memory()
        given = torch.as_tensor(iq).detach()
        layout, samples = layout_of(given.shape, given.is_complex())
        require(given.numel(), f"iq is empty: its shape is {list(given.shape)}")
        known = as_model(model, window_of(model) or samples)
        if known is not model:
            prefer_layout(known, layout)
        with torch.inference_mode(False), torch.enable_grad(), evaluating(known):
            windows = to_complex(given).to(known.device)
            problem = Problem.checked(known, windows, labels, targets, signal_power, mask)
            problem = replace(problem, psr_db=self.psr_db, epsilon=self.epsilon)
            size = rows_per_batch(known.window, known.device) * _BATCHES_AT_ONCE
            parts = [self.solve(problem.rows(slice(first, first + size))) for first in range(0, len(windows), size)]
        fields = {
            name: (torch.cat([vars(part)[name] for part in parts]) if parts[1:] else value).to(given.device)
            for name, value in vars(parts[0]).items()
        }
        return AttackResult(**fields | {"iq": in_layout(fields["iq"], layout)})
