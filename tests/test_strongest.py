import math
from functools import partial

import foolbox
import pytest
import torch
from helpers import windows
from test_own_models import IQ, LOGITS, MASKED, NET, Around
from torch import nn

from gr_fhadv import as_model, load_model
from gr_fhadv.attacks import BPNTJSMA, L2PGD, PGD, Strongest, make_attack
from gr_fhadv.attacks.dither import dithered_logits
from gr_fhadv.models.checks import NoGradient
from gr_fhadv.waveform.layouts import LAYOUTS, in_layout

LABELS = LOGITS.argmax(1)
PSR_DB = -32  # at which about half of these windows can be won
OPAQUE = Around(lambda _, x: NET(x).detach(), None)  # no hook can reach the network


def won(attack, module=NET):
    """Judged afresh, not by the attack."""
    return as_model(module)(attack(module, IQ, LABELS).iq).argmax(1) != LABELS


@pytest.fixture(scope="module")
def winnable():
    wins = won(L2PGD(psr_db=PSR_DB))
    assert 6 <= wins.sum() <= 18
    return wins


def test_l2_pgd_wins_whatever_foolbox_does(winnable):
    radius = math.sqrt(128 * 10 ** (PSR_DB / 10))
    theirs = foolbox.attacks.L2PGD(rel_stepsize=0.3, steps=30, random_start=False)
    _, _, success = theirs(
        foolbox.PyTorchModel(NET, (-99, 99)), in_layout(IQ, "[2, n]"), LABELS, epsilons=0.97 * radius
    )
    assert success.any()
    assert winnable[success].all()


def test_l2_pgd_on_spectra_takes_the_steps_that_it_would_on_samples(compact):
    batch, attack = windows(10, 1), L2PGD(psr_db=-20, steps=2)
    direct, masked = (attack(compact, batch.iq, batch.labels, mask=mask).iq for mask in (None, batch.iq != 0))
    assert (direct - masked).norm() < 0.05 * (direct - batch.iq).norm()


@pytest.mark.parametrize("kind", [BPNTJSMA, L2PGD, PGD])
def test_a_margin_or_further_rounds_never_lose_a_win(kind):
    attack = partial(kind, psr_db=PSR_DB)
    usual = won(attack())
    assert won(attack(margin=10))[usual].all()
    assert usual[won(attack(steps=24 if kind.default_steps > 24 else None))].all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_windows_come_back_in_their_own_layout(layout):
    assert torch.equal(PGD()(NET, in_layout(IQ, layout), LABELS).iq, in_layout(PGD()(NET, IQ, LABELS).iq, layout))


def test_a_module_that_flattens_gets_its_windows_in_the_callers_layout():
    module = Around(lambda net, x: net(x.reshape(len(x), 128, 2).transpose(1, 2)))
    assert torch.equal(
        PGD()(module, in_layout(IQ, "[n, 2]"), LABELS).iq, PGD()(NET, in_layout(IQ, "[n, 2]"), LABELS).iq
    )


def test_a_users_attack_sees_through_masking_too(winnable):
    def one_step(model, iq, labels, psr_db):
        loss = nn.functional.cross_entropy(model(iq.requires_grad_()), labels)
        return iq + 1e6 * torch.autograd.grad(loss, iq)[0]

    assert won(make_attack(one_step, PSR_DB), Around(MASKED["rounded"])).sum() >= winnable.sum() / 2
    assert make_attack(lambda model, iq, labels, psr_db: iq)(NET, IQ, LABELS).stuck.all()


@pytest.mark.parametrize("name", MASKED)
def test_masking_does_not_protect_a_model(name, winnable):
    assert won(L2PGD(psr_db=PSR_DB), Around(MASKED[name])).sum() >= winnable.sum() - 2


def test_probabilities_are_reported_as_the_model_gives_them():
    module = Around(lambda net, x: net(x).softmax(1))
    result = PGD()(module, IQ, LABELS)
    assert torch.allclose(result.probabilities, module(in_layout(result.iq, "[2, n]")), atol=1e-5)


def test_a_model_without_a_gradient_falls_to_queries_alone(winnable):
    with pytest.raises(NoGradient, match="strongest"):
        PGD()(OPAQUE, IQ, LABELS)
    assert won(Strongest(psr_db=PSR_DB), OPAQUE).sum() >= winnable.sum() - 1


def test_a_model_that_gives_only_decisions_falls_to_a_boundary_search():
    module = Around(lambda _, x: (1e5 * NET(x)).softmax(1).detach(), None)
    result = Strongest(psr_db=-25, queries=300)(module, IQ[:8], LABELS[:8])
    assert (LOGITS[:8].argmax(1) != NET(in_layout(result.iq, "[2, n]")).argmax(1)).sum() >= 6
    assert not result.stuck.any()


def test_a_misleading_gradient_is_overtaken_by_queries(winnable):
    module = Around(lambda net, x: net(x).detach() - net(x) + net(x).detach())
    assert not won(L2PGD(psr_db=PSR_DB, steps=5), module).any()
    assert won(Strongest(psr_db=PSR_DB, steps=5, queries=200), module).sum() >= 0.7 * winnable.sum()


def test_ridge_falls_to_time_frequency_atoms():
    model, batch = load_model("ridge"), windows(10, 2)
    iq, labels = batch.iq[batch.labels < 2], batch.labels[batch.labels < 2]
    result = Strongest(queries=300)(model, iq, labels, signal_power=1)
    assert (model(result.iq).argmax(1) != labels).sum() >= 2
    assert (result.iq - iq).abs().square().mean(1).max() <= 0.1


def test_success_on_a_randomised_model_holds_on_fresh_draws():
    torch.manual_seed(0)
    module = Around(lambda net, x: net(x + 0.1 * torch.randn_like(x)))
    iq, labels = IQ.repeat(8, 1), LABELS.repeat(8)
    result = BPNTJSMA(psr_db=-22, steps=24)(module, iq, labels)
    true = (as_model(module)(result.iq.repeat(10, 1)).argmax(1) != labels.repeat(10)).float().mean()
    assert true > 0.7
    assert abs(result.success.float().mean() - true) < 0.08


def test_an_attack_that_cannot_move_says_so():
    module = Around(lambda net, x: net(x * (x[:, :1, :1] > 0)))  # some windows never reach the network
    result = PGD(psr_db=-40)(module, IQ)
    assert torch.equal(result.stuck, IQ[:, 0].real <= 0)
    constant = Around(lambda _, x: torch.arange(3.0).expand(len(x), 3), None)
    assert Strongest(queries=10)(constant, IQ[:2]).stuck.all()


def test_a_defence_does_not_hide_our_networks_from_the_dither(compact):
    iq, defended = windows(10, 1).iq, as_model(nn.Sequential(nn.Identity(), compact))
    assert torch.allclose(dithered_logits(defended, iq, 1.0, 7), dithered_logits(compact, iq, 1.0, 7))
