import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import foolbox
import pytest
import torch
from helpers import RadioMLNet, windows
from hypothesis import given
from hypothesis import strategies as st

from gr_fhadv import FhadvError, HopPlan, load_model
from gr_fhadv.attacks import BPNTJSMA, FGSM, IFGSM, MIFGSM, NTJSMA, PGD
from gr_fhadv.attacks.digital.spectral import SpectralView
from gr_fhadv.attacks.methods.bpnt_jsma import kth_largest
from gr_fhadv.attacks.problem import Problem
from gr_fhadv.attacks.registry import DIGITAL, METHODS
from gr_fhadv.compute import use_threads
from gr_fhadv.evaluation import ssim
from gr_fhadv.models import StreamClassifier
from gr_fhadv.models.compact import Compact
from gr_fhadv.models.front_end import FrontEnd, FrontEndSettings

NET = RadioMLNet().eval()
SPECTRAL = partial(BPNTJSMA, preset="spectral")
KINDS = [*(method.load() for method in METHODS.values() if DIGITAL in method.threats), SPECTRAL]


def split(iq):
    return torch.stack([iq.real, iq.imag], 1)


def small_batch(count=24):
    iq = torch.randn(count, 128, dtype=torch.complex64, generator=torch.Generator().manual_seed(3))
    iq /= iq.abs().square().mean(1, keepdim=True).sqrt()
    return iq, NET(split(iq)).argmax(1)


def oracle(logits_of, iq, label, theta, epsilon, psr_db, steps, refresh):
    """BPNT-JSMA for one window, slow and literal."""
    x = torch.view_as_real(iq).flatten()
    rms, delta, c = iq.abs().square().mean().sqrt(), torch.zeros_like(x), None
    theta, epsilon, limit = theta * rms, epsilon * rms, x.square().sum() * 10 ** (psr_db / 10)

    def model(features):
        return logits_of(torch.view_as_complex(features.view(1, -1, 2)))[0]

    for _ in range(steps):
        logits = model(x + delta)
        if logits.argmax() != label if refresh else logits.argmax() == c:
            break
        if c is None or refresh:
            c = max((k for k in range(len(logits)) if k != label), key=lambda k: logits[k])
            jacobian = torch.autograd.functional.jacobian(model, x + delta)
            a, b = jacobian[c], sum(row for k, row in enumerate(jacobian) if k != c)
        saliency = torch.where(a.sign() * b.sign() < 0, a.abs().double() * b.abs(), 0)
        saliency[delta * a.sign() >= epsilon * (1 - 1e-4)] = 0
        chosen = saliency.argsort(descending=True)[: int(0.08 * len(x))]
        chosen = chosen[saliency[chosen] > 0]
        moved = delta.clone()
        moved[chosen] = (moved[chosen] + theta * a[chosen].sign()).clamp(-epsilon, epsilon)
        if not len(chosen) or moved.square().sum() > limit:
            break
        delta = moved
    return torch.view_as_complex(delta.view(-1, 2))


@pytest.mark.parametrize("preset", ["refreshed", "paper"])
def test_bpnt_jsma_equals_the_oracle(preset):
    iq, labels = small_batch()
    result = BPNTJSMA(step=0.03, epsilon=0.09, psr_db=-25, steps=30, preset=preset)(NET, iq, labels)
    assert 0 < result.success.sum() < len(iq)
    assert len(result.steps.unique()) > 3  # windows left the batch at different times
    for row, label, got in zip(iq, labels, result.iq, strict=True):
        wanted = oracle(lambda x: NET(split(x)), row, label, 0.03, 0.09, -25, 30, preset == "refreshed")
        assert torch.allclose(got - row, wanted, atol=1e-5)


def test_bpnt_jsma_equals_the_oracle_on_a_full_window(compact):
    batch = windows(0, 1)
    got = BPNTJSMA(step=0.05, epsilon=0.1, psr_db=-17, steps=3, preset="refreshed")(compact, batch.iq, batch.labels)
    wanted = oracle(compact, batch.iq[2], 2, 0.05, 0.1, -17, 3, True)
    assert ((got.iq[2] - batch.iq[2] - wanted).abs() > 1e-4).float().mean() < 0.002  # ties at the threshold


@given(st.integers(1, 131072), st.sampled_from([0.0, 0.5, 0.99]))
def test_partial_selection_is_exact(k, zeros):
    scores = torch.rand(2, 131072, generator=torch.Generator().manual_seed(k)).sub(zeros).relu()
    assert torch.equal(kth_largest(scores, k)[:, 0], scores.sort(descending=True).values[:, k - 1])


def test_nt_jsma_moves_the_best_pair():
    iq, labels = small_batch(1)
    features = split(iq).requires_grad_()
    best = NET(features)[0].topk(2).values
    slope = torch.autograd.grad(best[1] - best[0], features)[0].flatten().abs()
    pairs = (slope[:, None] + slope).fill_diagonal_(0)
    result = NTJSMA(step=0.01, steps=1)(NET, iq, labels)
    assert set(split(result.iq - iq).flatten().nonzero()[:, 0].tolist()) == set(divmod(int(pairs.argmax()), 256))
    assert result.timed_out.all()


PEERS = [
    (FGSM(epsilon=0.02), foolbox.attacks.LinfFastGradientAttack()),
    (
        IFGSM(epsilon=0.02, step=0.004, steps=7, early_stop=False),
        foolbox.attacks.LinfBasicIterativeAttack(abs_stepsize=0.004, steps=7),
    ),
    (
        MIFGSM(epsilon=0.02, step=0.004, steps=7, early_stop=False),
        foolbox.attacks.LinfMomentumIterativeFastGradientMethod(abs_stepsize=0.004, steps=7),
    ),
]


@pytest.mark.parametrize(("ours", "theirs"), PEERS, ids=lambda attack: type(attack).__name__)
def test_gradient_attacks_equal_foolbox(ours, theirs):
    iq, labels = small_batch()
    _, wanted, success = theirs(foolbox.PyTorchModel(NET, (-99, 99)), split(iq), labels, epsilons=0.02)
    result = ours(NET, iq, labels)
    assert torch.isclose(split(result.iq), wanted, atol=1e-5).float().mean() > 0.97
    assert torch.equal(result.success, success)


def test_pgd_succeeds_as_often_as_foolbox():
    iq, labels = small_batch(200)
    theirs = foolbox.attacks.LinfPGD(abs_stepsize=0.005, steps=10)
    wanted = theirs(foolbox.PyTorchModel(NET, (-99, 99)), split(iq), labels, epsilons=0.02)[2].float().mean()
    assert 0.1 < wanted < 0.95
    assert PGD(epsilon=0.02, step=0.005, steps=10)(NET, iq, labels).success.float().mean() >= wanted - 0.02


@pytest.mark.parametrize("kind", KINDS)
@given(
    st.floats(-60, 0),
    st.sampled_from([None, 0.001, 0.3]),
    st.sampled_from([1e-8, 1, 1e6]),
    st.sampled_from([None, 0.1]),
)
def test_no_attack_passes_its_budget_or_touches_its_input(kind, psr_db, epsilon, gain, share):
    NET.zero_grad()
    iq, labels = small_batch(6)
    iq[0], iq[1, 1:], epsilon = 0, 0, None if kind in (NTJSMA, SPECTRAL) else epsilon
    iq *= gain
    before, power = iq.clone(), None if share is None else share * gain**2
    attack = kind(psr_db=psr_db, epsilon=epsilon, steps=1 if kind is FGSM else 12)
    result = attack(NET, iq, labels, signal_power=power)
    delta, own = (result.iq.cdouble() - iq.cdouble()), iq.cdouble().abs().square().mean(1)
    assert torch.equal(iq, before)
    assert not any(value.isnan().any() for value in vars(result).values())
    assert (delta.abs().square().mean(1) <= own.clamp_max(power or math.inf) * 10 ** (psr_db / 10)).all()
    if epsilon:
        assert (torch.view_as_real(delta).abs().amax((1, 2)) <= epsilon * own.sqrt()).all()
    assert not result.success[0]
    assert torch.equal(result.success[1:], (NET(split(result.iq)).argmax(1) != labels)[1:])
    assert all(weight.grad is None for weight in NET.parameters())


@pytest.mark.parametrize("kind", KINDS)
def test_targeted_attacks_reach_their_target(kind):
    iq, labels = small_batch()
    targets = NET(split(iq)).argsort(1)[:, -3]
    with torch.inference_mode():
        result = kind(psr_db=-8)(NET, split(iq).numpy(), labels.tolist(), targets=targets)
    assert torch.equal(result.success, NET(result.iq.clone()).argmax(1) == targets)
    assert result.success.float().mean() >= (0.5 if kind is FGSM else 0.9)


@pytest.mark.parametrize("kind", KINDS)
def test_a_silent_window_stays_silent_on_our_models(kind, compact):
    result = kind()(compact, torch.zeros(1, 65536, dtype=torch.complex64), [1])
    assert not result.iq.any()
    assert not result.success.any()


def test_bpnt_jsma_defaults_beat_compact_at_any_gain(compact):
    batch = windows(10, 3)
    gains = torch.logspace(-4, 4, 12)[:, None]
    result = BPNTJSMA()(compact, batch.iq * gains, batch.labels, signal_power=gains[:, 0] ** 2)
    assert (compact(result.iq).argmax(1) != batch.labels).all()
    assert 10 * (10 ** (result.psr_db / 10)).mean().log10() < -16.5
    assert ssim(batch.iq * gains, result.iq).mean() > 0.989


@pytest.mark.parametrize("kind", [BPNTJSMA, SPECTRAL])
@pytest.mark.parametrize("goal", [{}, {"targets": 3}])
def test_trimming_keeps_every_win_and_its_margin_for_less_power(kind, goal):
    iq, labels = small_batch()
    rough, trimmed = (kind(psr_db=-5, margin=0.05, trim=trim)(NET, iq, labels, **goal) for trim in (0, 10))
    assert rough.success.float().mean() > 0.8
    assert torch.equal(trimmed.success, rough.success)
    assert (trimmed.psr_db <= rough.psr_db).all()
    assert (trimmed.psr_db < rough.psr_db - 0.5).any()
    assert torch.allclose((trimmed.iq - iq).abs().square().mean(1), 10 ** (trimmed.psr_db / 10), rtol=1e-3, atol=1e-9)


def test_trimming_saves_power_on_our_models():
    model, batch = load_model("vtcnn2"), windows(10, 1)
    rough, trimmed = (BPNTJSMA(trim=trim)(model, batch.iq, batch.labels) for trim in (0, None))
    assert (model(trimmed.iq).argmax(1) != batch.labels).all()
    assert (rough.psr_db - trimmed.psr_db).mean() > 2


@pytest.mark.parametrize("steps", [1, 2, 4])
def test_trimming_counts_toward_the_step_cap(steps):
    iq, labels = small_batch()
    result = BPNTJSMA(psr_db=0, steps=steps)(NET, iq, labels)
    assert result.success.any()
    assert result.steps.max() <= steps
    assert (split(result.iq - iq).count_nonzero((1, 2)) <= 0.08 * 256 * result.steps).all()


def test_dither_wins_windows_that_plain_steps_cannot(monkeypatch):
    model, batch = load_model("vtcnn2"), windows(10, 2)
    fast = batch.labels >= 2
    attack = partial(BPNTJSMA(steps=90, trim=0), model, batch.iq[fast], batch.labels[fast], signal_power=1)
    result = attack()
    assert result.success.all()
    assert torch.equal(model(result.iq).argmax(1), result.predictions)
    paces = BPNTJSMA.paces
    monkeypatch.setattr(BPNTJSMA, "paces", lambda *given: [pace._replace(dither=0) for pace in paces(*given)])
    assert attack().steps.sum() > result.steps.sum()


@pytest.mark.parametrize("kind", [BPNTJSMA, SPECTRAL])
@pytest.mark.parametrize("steps", [1, 3, 9, 10, 11, 50])
def test_a_result_describes_its_own_samples_wherever_the_steps_end(kind, steps):
    iq, labels = small_batch()
    result = kind(psr_db=-30, steps=steps)(NET, iq, labels)
    assert torch.allclose(result.probabilities, NET(split(result.iq)).softmax(1), atol=1e-5)
    assert result.steps.max() == steps
    assert torch.equal(result.timed_out, ~result.success)


@pytest.mark.parametrize("settings", [(8192, 128, 1, 0), (8200, 128, 1, -20), (8192, 64, 1, 0), (8200, 128, 2, 0)])
def test_the_spectral_view_has_the_models_logits_and_gradients(settings):
    model = Compact(HopPlan(), FrontEnd(FrontEndSettings(*settings, frames=64))).eval()
    iq = (torch.randn(2, model.window, dtype=torch.complex64) + 1).requires_grad_()
    view = SpectralView(model)
    cells = view.problem_for(Problem.checked(model, iq.detach(), 0, None, None, None)).iq.requires_grad_()
    wanted, got = model(iq), view(cells)
    assert torch.allclose(got, wanted, atol=1e-5)
    slope = torch.autograd.grad(wanted[:, 0].sum(), iq)[0]
    assert (view.samples(torch.autograd.grad(got[:, 0].sum(), cells)[0]) - slope).norm() < 0.01 * slope.norm()


def test_the_spectral_preset_needs_fewer_steps_and_keeps_to_its_mask(compact):
    batch, mask = windows(10, 2), (torch.arange(65536) > 9999).expand(8, -1)
    result, usual = (kind()(compact, batch.iq, batch.labels, mask=mask) for kind in (SPECTRAL, BPNTJSMA))
    assert (compact(result.iq).argmax(1) != batch.labels).all()
    assert torch.equal(result.iq[~mask], batch.iq[~mask])
    assert 1.5 * result.steps.sum() < usual.steps.sum()


def test_a_module_whose_window_is_a_taper_is_attacked_like_any_other():
    module, (iq, labels) = RadioMLNet(), small_batch()
    module.window = torch.hann_window(16)
    assert torch.equal(FGSM()(module, iq, labels).iq, FGSM()(NET, iq, labels).iq)


def test_batches_side_by_side_give_the_same_verdicts(compact):
    batch, attack = windows(0, 2), MIFGSM(steps=4)
    alone = attack(compact, batch.iq, batch.labels)
    with ThreadPoolExecutor(1, initializer=use_threads, initargs=(2,)) as pool:
        together = pool.submit(attack, compact, batch.iq, batch.labels).result()
        verdicts = pool.submit(StreamClassifier(compact).process, together.iq.flatten().numpy()).result()
    assert torch.equal(together.predictions, alone.predictions)
    assert [verdict.label for verdict in verdicts] == alone.predictions.tolist()


def test_bad_input_is_named(compact):
    iq, labels = small_batch(2)
    calls = {
        "NaN": lambda: PGD()(NET, iq * math.nan, labels),
        "0 to 10": lambda: PGD()(NET, iq, [0, 11]),
        "one for each window": lambda: PGD()(NET, iq, [0, 1, 2]),
        "complex": lambda: PGD()(NET, iq.real, labels),
        "65536 samples": lambda: PGD()(compact, iq, [0, 1]),
        "positive": lambda: PGD(epsilon=-1),
        "no epsilon": lambda: SPECTRAL(epsilon=0.1),
        "takes windows of 65536": lambda: SPECTRAL()(compact, iq, [0, 1]),
        "no trimming": lambda: BPNTJSMA(over_air=True, trim=3),
        "no over-the-air form": lambda: NTJSMA(over_air=True),
    }
    for cause, call in calls.items():
        with pytest.raises(FhadvError, match=cause):
            call()
