"""The registry, and attacks that users bring."""

import inspect
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import WINDOW, RadioMLNet, decibels, fhadv, refusal, signal, stream_through, valid_metadata, vector_source

from gr_fhadv import FhadvError, blocks, open_recording
from gr_fhadv.attacks import Attack, StreamSettings, make_attack, registry

NET = RadioMLNet().eval()
IQ = torch.randn(16, 128, dtype=torch.complex64, generator=torch.Generator().manual_seed(1))
GREEDY = """
def greedy(model, iq, labels, psr_db):
    iq *= 1 + 5j  # far past the budget, and in place
    return iq
"""


def test_every_listed_option_is_one_that_its_method_takes():
    for method in registry.METHODS.values():
        assert set(method.options) <= set(inspect.signature(method.load()).parameters) & set(registry.OPTIONS)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": "pgd", "trim": 3}, "pgd takes no trim"),
        ({"method": "noise", "steps": 3}, "noise takes no steps"),
        ({"over_air": True, "margin": 2}, "takes no margin"),
        ({"method": "nt-jsma", "over_air": True}, "digital only"),
        ({"method": "mine.py:attack", "interleave": True}, "digital only"),
        ({"peak": 1}, "no peak"),
        ({"stpes": 1}, "stpes"),
        ({"method": "jsma"}, "unknown method"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused_by_name(settings, cause):
    with pytest.raises(FhadvError, match=cause):
        StreamSettings(**settings)


def test_a_method_that_gives_only_run_is_held_to_the_budget_and_judged():
    class Gradient(Attack):
        def run(self, problem):
            return 1e6 * problem.gradient(torch.zeros_like(problem.iq))

    mask = (torch.arange(128) >= 28).expand(16, -1)
    result = Gradient(psr_db=-15)(NET, IQ, mask=mask, signal_power=0.5)
    assert torch.equal(result.iq[~mask], IQ[~mask])
    assert (result.iq - IQ).abs().square().mean(1).tolist() == pytest.approx([0.5 * 10**-1.5] * 16, rel=1e-3)
    before, after = (NET(torch.stack([iq.real, iq.imag], 1)).argmax(1) for iq in (IQ, result.iq))
    assert torch.equal(result.success, before != after)
    assert result.success.float().mean() > 0.8


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda model, iq, labels, psr_db: iq[:, 1:], "must return complex"),
        (lambda model, iq, labels, psr_db: iq * float("nan"), "NaN"),
        (lambda model, iq: iq, "failed: TypeError"),
    ],
)
def test_a_faulty_attack_is_named(function, cause):
    with pytest.raises(FhadvError, match=cause):
        make_attack(function)(NET, IQ)


def test_only_a_function_that_takes_targets_can_aim():
    with pytest.raises(FhadvError, match="cannot aim"):
        make_attack(lambda model, iq, labels, psr_db: iq)(NET, IQ, targets=1)
    seen = []
    make_attack(lambda model, iq, labels, psr_db, targets: seen.append(targets) or iq.numpy())(NET, IQ, targets=1)
    assert seen[0].tolist() == [1] * 16


def test_a_users_file_attacks_recordings_and_streams_within_the_budget():
    Path("mine.py").write_text(GREEDY)
    fhadv("generate", "clean", "--class", 0, "--seconds", 0.01024)
    fhadv("attack", "clean", "out", "--method", "mine.py:greedy", "--psr", -20)
    clean, out = (open_recording(name).read() for name in ("clean", "out"))
    assert -20.3 < decibels(out - clean, clean) <= -20
    assert valid_metadata("out")["global"]["fhadv:attack"]["method"] == "mine.py:greedy"
    assert "failed to load" in refusal("attack", "clean", "other", "--method", "mine.py:missing")
    samples = signal(count=WINDOW)[0]
    streamed = stream_through(vector_source(samples), blocks.attacker(method="mine.py:greedy", psr_db=-20))[0]
    assert np.allclose(streamed, samples * (1 + 0.1j), atol=1e-4)
