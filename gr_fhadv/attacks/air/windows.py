"""Over the air for signals that do not hop: expectation over transformation, on the bins that each window occupies."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gr_fhadv.attacks.air.window_channel import WindowChannel, occupied_band
from gr_fhadv.attacks.base import Attack
from gr_fhadv.attacks.budget import Budget, energy_of, features_of, iq_of
from gr_fhadv.attacks.digital.found import Found
from gr_fhadv.attacks.problem import Problem, input_gradient
from gr_fhadv.attacks.registry import OVER_AIR_PEAK
from gr_fhadv.attacks.step import Step, StepRule, tangential
from gr_fhadv.compute import rows_per_batch
from gr_fhadv.errors import require
from gr_fhadv.waveform.channel import unit_noise

# Tuned on validation windows of the zoo's modulation classifiers, for the most wrong after fresh channels.
WINDOW_STEPS = 100
_DRAWS, _ONE_STEP_DRAWS = 4, 64  # of the channel, for each step
_MEMORY = 0.5  # the weight of earlier steps in the expected gradient
_FIRST_STEP = 0.4  # of the length that the PSR allows; steps shrink to nothing
_CLEAR_MARGIN = 2.0  # logits; effort moves on from draws that are won by more
_SURE_DRAWS = 64  # a window that wins this many in a row is left alone


class WindowSearch(Found):
    """Runs an attack's own step rule on each window's spectrum, with its gradient averaged over channels."""

    def __init__(self, problem: Problem, rule: StepRule, channel: WindowChannel) -> None:
        require(problem.mask is None, "over the air there is no mask; the perturbation keeps to the signal's band")
        super().__init__(problem, several_windows=True)
        self._rule, self._channel = rule, channel
        self.logits = problem.logits(iq_of(self.delta))
        self._rms = (problem.reference / problem.iq.shape[1]).sqrt().float()[:, None]

    def run(self) -> "WindowSearch":
        problem = self.problem
        sounding = torch.nonzero(problem.allowed > 0)[:, 0]
        for rows in sounding.split(rows_per_batch(problem.iq.shape[1], sounding.device)) if len(sounding) else ():
            delta = _within_peak(torch.fft.ifft(iq_of(self._spectra(rows)), norm="ortho"), self._rms[rows])
            self.store(rows, features_of(delta), energy_of(features_of(delta)), problem.rows(rows).logits(delta))
        self.capped = self.steps == self._rule.steps
        return self

    def _spectra(self, rows: Tensor) -> Tensor:
        """The perturbations of these rows, as the features of their orthonormal FFTs."""
        rule, part, rng = self._rule, self.problem.rows(rows), np.random.default_rng(self._rule.seed)
        budget = Budget(part.iq, part.allowed, torch.full_like(part.rms, torch.inf), occupied_band(part.iq))
        length, going = part.allowed.sqrt().float()[:, None], torch.arange(len(rows), device=rows.device)
        spectra, expected = torch.zeros_like(features_of(part.iq)), torch.zeros_like(features_of(part.iq))
        if rule.random_start:
            spectra = rule.start(length / spectra.shape[1] ** 0.5, spectra.shape[1])
            budget.project(going, spectra)
        streak, memory = torch.zeros_like(rows), dict[str, Tensor]()
        for number in range(rule.steps):
            delta, draws = spectra[going], _ONE_STEP_DRAWS if rule.steps == 1 else _DRAWS
            gradient, won = self._gradient(rows[going], delta, draws, rng)
            expected = expected.mul_(_MEMORY).add_(budget.masked(going, gradient))
            self.stuck[rows[going]] &= ~expected.any(1)
            # Rules differ in how many features they move, so each rule gives the direction and this the length.
            size = length[going] * (1 if rule.steps == 1 else _FIRST_STEP * (1 - number / rule.steps))
            direction = tangential(expected.clone(), delta)
            step = Step(number, delta.clone(), budget.epsilon[going], size, direction.detach, memory)
            delta += size * functional.normalize(rule.propose(step) - delta, eps=1e-30)
            budget.project(going, delta)
            streak = (streak + draws) * won
            on = streak < _SURE_DRAWS if rule.early_stop else torch.ones_like(won)
            going, streak, expected = going[on], streak[on], expected[on]
            spectra[going], memory = delta[on], {name: values[on] for name, values in memory.items()}
            self.steps[rows[going]] += 1
            if not len(going):
                break
        return spectra

    def _gradient(self, rows: Tensor, spectra: Tensor, draws: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The gradient summed over fresh channels, and bool [rows]: whether all of them were clearly won."""
        model, goal, clean = self.problem.model, self.problem.goal.rows(rows), self.problem.iq[rows]
        total, won = torch.zeros_like(spectra), torch.ones_like(rows, dtype=torch.bool)
        for _ in range(draws):
            leaf = spectra.clone().requires_grad_()
            sent = clean + torch.fft.ifft(iq_of(leaf), norm="ortho")
            heard = self._channel.once(sent, self._rms[rows], rng, model.sample_rate)
            logits = model(heard.unfold(1, model.window, model.window).flatten(0, 1)).float()
            logits = logits.unflatten(0, (len(rows), -1)).mean(1)
            shortfall = functional.softplus(_CLEAR_MARGIN - goal.margin(logits, soft=True))
            total += input_gradient(-torch.log1p(shortfall).sum(), leaf)
            won &= goal.margin(logits.detach()) > _CLEAR_MARGIN
        return total, won


def _within_peak(delta: Tensor, rms: Tensor) -> Tensor:
    """Scaled down, since clipping would spread it out of band."""
    return delta * (OVER_AIR_PEAK * rms / delta.abs().amax(1, keepdim=True)).nan_to_num(1).clamp_max(1)


@dataclass(kw_only=True)
class WindowNoise(Attack):
    """The control for windows over the air: noise of the same power in the same band, which knows no model."""

    def run(self, problem: Problem) -> Tensor:
        noise = unit_noise(problem.iq.numel(), self.seed).view(problem.iq.shape).to(problem.iq.device)
        spectra = functional.normalize(noise * occupied_band(problem.iq)) * problem.allowed.sqrt().float()[:, None]
        rms = (problem.reference / problem.iq.shape[1]).sqrt().float()[:, None]
        return _within_peak(torch.fft.ifft(spectra, norm="ortho"), rms)
