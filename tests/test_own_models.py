import numpy as np
import pytest
import torch
from helpers import PLAN, RadioMLNet, signal, windows
from torch import nn

from gr_fhadv import FhadvError, as_model, load_model
from gr_fhadv.models import StreamClassifier
from gr_fhadv.models.checks import check_model
from gr_fhadv.waveform.layouts import LAYOUTS, in_layout, layout_of, to_complex

IQ = torch.randn(24, 128, dtype=torch.complex64, generator=torch.Generator().manual_seed(3))
NET = RadioMLNet().eval()
LOGITS = NET(in_layout(IQ, "[2, n]")).detach()


class Around(nn.Module):
    """`how(net, x)` as a user's module."""

    def __init__(self, how, net=NET, **attributes):
        super().__init__()
        self.how, self.net = how, net
        vars(self).update({"window": 128, **attributes})

    def forward(self, x):
        return self.how(self.net, x)


def under_no_grad(net, x):
    with torch.no_grad():
        return net(x)


MASKED = {
    "rounded": lambda net, x: net((x * 64).round() / 64),
    "integers": lambda net, x: net((x * 64).real.to(torch.int16) / 64),
    "detached": lambda net, x: net(x.detach()),
    "numpy": lambda net, x: net(torch.from_numpy(np.clip(x.detach().numpy(), -9, 9))),
    "no_grad": under_no_grad,
    "saturated": lambda net, x: (1e4 * net(x)).softmax(1),
    "saturated logarithms": lambda net, x: (1e4 * net(x)).softmax(1).log(),
    "one-hot": lambda net, x: nn.functional.one_hot(net(x).argmax(1), 11),
}


def margin_gradient(model):
    leaf = IQ.clone().requires_grad_()
    return torch.autograd.grad(model(leaf).gather(1, LOGITS.topk(2).indices).diff().sum(), leaf)[0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_convert_both_ways(layout):
    batch = in_layout(IQ, layout)
    assert layout_of(batch.shape, batch.is_complex()) == (layout, 128)
    assert torch.equal(to_complex(batch), IQ)


@pytest.mark.parametrize(
    "module",
    [
        Around(lambda net, x: net(x.transpose(1, 2))),
        Around(lambda net, x: net(x[:, 0, :, :])),
        Around(lambda net, x: net(x.reshape(len(x), 128, 2).transpose(1, 2)), layout="[n, 2]"),
        Around(lambda net, x: (net(x), x.flatten(1))),
        Around(lambda net, x: (x.flatten(1), net(x)), labels=NET.labels),
        Around(lambda net, x: {"features": x.flatten(1), "logits": net(x)}),
        Around(lambda net, x: net(x).softmax(1)),
        Around(lambda net, x: net(x).log_softmax(1)),
        RadioMLNet().double(),
    ],
)
def test_any_layout_and_output_gives_the_same_probabilities(module):
    assert torch.allclose(as_model(module)(IQ).softmax(1), LOGITS.softmax(1), atol=1e-5)


def test_what_cannot_be_a_classifier_is_named():
    modules = {
        "put the logits first": Around(lambda net, x: (x.flatten(1), net(x))),
        r"returned \[\[3\]\]": Around(lambda net, x: net(x).argmax(1)),
        "layout of Around is one of": Around(lambda net, x: net(x), layout="IQ"),
    }
    for cause, module in modules.items():
        with pytest.raises(FhadvError, match=cause):
            as_model(module)


def test_a_defence_keeps_its_models_plan_rate_labels_and_detector(compact):
    model = load_model(nn.Sequential(nn.Identity(), compact))
    assert (model.plan, model.sample_rate, model.labels) == (compact.plan, compact.sample_rate, compact.labels)
    steady_tone = np.exp(0.3j * np.arange(65536)).astype(np.complex64)
    samples = np.concatenate([signal(2, 65536, 0)[0], steady_tone])
    verdicts = StreamClassifier(model).process(samples)
    assert [(verdict.label, verdict.reason) for verdict in verdicts] == [(2, None), (None, "no signal")]


def test_a_module_may_name_its_hop_plan():
    model = as_model(Around(lambda net, x: net(x)[:, :4], plan=PLAN))
    assert (model.plan, model.sample_rate, model.labels) == (PLAN, PLAN.sample_rate, PLAN.labels)
    with pytest.raises(FhadvError, match="11 outputs, but its plan 4"):
        as_model(Around(lambda net, x: net(x), plan=PLAN))


def test_an_lstm_gives_its_gradient_without_cudnn():
    enabled = []

    def last_output(net, x):
        enabled.append(torch.backends.cudnn.enabled)
        return net(x)[0][:, -1]

    model = as_model(Around(last_output, nn.LSTM(2, 11, batch_first=True)).eval())
    model(IQ)
    assert margin_gradient(model).abs().sum() > 0
    assert (model.layout, enabled[-2:], torch.backends.cudnn.enabled) == ("[n, 2]", [True, False], True)


def test_a_sound_model_is_searched_as_it_is(compact):
    for model, iq in ((as_model(NET), IQ), (as_model(NET), 0 * IQ), (compact, windows(10, 1).iq)):
        checks = check_model(model, iq)
        assert (checks.searched, checks.has_gradient, checks.spread, checks.findings) == (model, True, 0, ())


@pytest.mark.parametrize("name", MASKED)
def test_a_masked_gradient_is_found_and_restored(name):
    checks = check_model(as_model(Around(MASKED[name])), IQ)
    assert "masked" in checks.findings[-1]
    got, wanted = (torch.view_as_real(margin_gradient(each)).flatten(1) for each in (checks.searched, as_model(NET)))
    assert torch.cosine_similarity(got, wanted).min() > 0.99
    assert not any(layer._forward_hooks or layer._forward_pre_hooks for layer in NET.modules())
    assert torch.is_grad_enabled()


def test_no_gradient_randomness_and_training_mode_are_found():
    assert not check_model(load_model("ridge"), windows(10, 1).iq).has_gradient
    noisy = check_model(as_model(Around(lambda net, x: net(x + 0.3 * torch.randn_like(x)))), IQ)
    assert noisy.spread > 0.1
    assert "randomised" in noisy.findings[0]
    module = Around(lambda net, x: net(x), nn.Sequential(nn.BatchNorm1d(2), nn.Dropout(), RadioMLNet()))
    checks = check_model(as_model(module), IQ)
    assert (checks.spread, len(checks.findings)) == (0, 1)
    assert "training mode" in checks.findings[0]
    assert module.training
    assert not module.net[0].running_mean.any()
