import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import PLAN, WINDOW, RadioMLNet, in_chunks, signal, windows
from safetensors.torch import save_file

import gr_fhadv
from gr_fhadv.models import StreamClassifier, save_model
from gr_fhadv.models.classifier import NO_SIGNAL, judge
from gr_fhadv.models.front_end import FrontEnd, FrontEndSettings
from gr_fhadv.models.layers import Convolution
from gr_fhadv.models.names import SHIPPED
from gr_fhadv.models.store import WEIGHTS
from gr_fhadv.waveform.convert import Converter


@pytest.fixture(scope="module")
def hard_windows():
    return [windows(-10, 25), windows(18, 10), windows(-5, 25, varied=True)]


def accuracy(model, batch):
    with torch.no_grad():
        return (torch.cat([model(part) for part in batch.iq.split(8)]).argmax(1) == batch.labels).float().mean()


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_models_are_right_and_say_how_they_were_made(name, hard_windows):
    model = gr_fhadv.load_model(name)
    assert all(accuracy(model, batch) >= 0.97 for batch in hard_windows)
    assert (model.plan, model.window) == (PLAN, WINDOW)
    assert model.info["command"].startswith("fhadv train")
    assert {"seed", "validation_accuracy"} <= model.info.keys()
    assert (WEIGHTS / f"{name}.safetensors").stat().st_size < 6e6


def test_best_model_holds_at_minus_20_db():
    assert accuracy(gr_fhadv.load_model("cldnn"), windows(-20, 25)) >= 0.9


def test_classical_listener_counts_hops():
    assert accuracy(gr_fhadv.load_model("ridge"), windows(0, 25)) >= 0.97


def test_vtcnn2_has_the_shapes_of_table_2():
    model, shapes = gr_fhadv.load_model("vtcnn2"), []
    for layer in model.features:
        layer.register_forward_hook(lambda _, __, out: shapes.append((out.shape[2], out.shape[1] * out.shape[3])))
    model(windows(0, 1).iq)
    assert model.front_end.settings.frames == 512
    assert shapes == [shape for shape in [(256, 512), (128, 512), (64, 128), (32, 128)] for _ in range(2)]
    assert [tuple(model.head[index].weight.shape) for index in (1, 3)] == [(256, 4096), (4, 256)]


@pytest.mark.parametrize(("overlap", "first_bin", "window"), [(1, 0, 4096), (2, 0, 4096), (2, -20, 4100)])
def test_front_end_equals_plain_autograd(overlap, first_bin, window):
    front_end = FrontEnd(FrontEndSettings(window, 128, overlap, first_bin, 16))
    iq = torch.randn(2, window, dtype=torch.complex64, requires_grad=True)
    spectrum = torch.fft.fft(iq.unfold(1, 128, 128 // overlap) * torch.hann_window(128))
    bins = torch.arange(first_bin, first_bin + 64)
    plain = (spectrum[..., bins] - spectrum[..., bins].mean(1, keepdim=True) * (bins.abs() <= 1)).abs().square()
    ours, weights = front_end.power(iq), torch.randn_like(plain)
    assert torch.allclose(ours, plain, rtol=1e-3, atol=1e-3)
    assert torch.allclose(*(torch.autograd.grad((power * weights).sum(), iq)[0] for power in (ours, plain)), atol=0.02)


def test_fast_convolution_equals_the_plain_layers():
    layer, picture = Convolution(1, 8, (5, 3), pool=True), torch.randn(3, 1, 16, 64)
    layer(picture)  # gives the normalisation some statistics
    layer.eval()
    plain = torch.nn.functional.max_pool2d(layer.norm(layer.conv(picture)), (2, 1)).relu()
    assert torch.allclose(layer(picture), plain, atol=1e-5)
    with torch.no_grad():
        assert torch.allclose(layer(picture), plain, atol=1e-5)


def test_gain_and_a_dc_spike_change_nothing(compact):
    iq = windows(0, 1).iq
    for changed in (iq * 1e-6, iq * 3e4, iq + 20):
        assert torch.allclose(compact(changed), compact(iq), atol=0.5)


def test_no_signal_is_never_a_class(compact):
    torch.manual_seed(1)
    noise, time = torch.randn(24, WINDOW, dtype=torch.complex64), torch.arange(WINDOW, dtype=torch.float64)
    tones = torch.exp(2j * math.pi * torch.rand(24, 1, dtype=torch.float64) / 4 * time).to(torch.complex64)
    coloured = torch.fft.ifft(torch.fft.fft(noise) * (time < 9000))
    bad = windows(10, 1).iq
    bad[:2, 5], bad[2:, 9] = math.nan, math.inf
    for iq in (
        noise,
        tones,
        tones + noise,
        tones * (time > 20000) + 0.1 * noise,
        coloured,
        0 * noise,
        0 * noise + 1,
        bad,
    ):
        labels, probabilities = judge(compact, iq)
        assert (labels == NO_SIGNAL).all()
        assert (probabilities == 0.25).all()


def test_real_signals_are_found_even_if_clipped_or_revisiting_a_channel(compact, hard_windows):
    for batch in hard_windows:
        assert (judge(compact, batch.iq)[0] == NO_SIGNAL).float().mean() <= 0.01
    batch = windows(10, 3)
    assert torch.equal(judge(compact, torch.complex(batch.iq.real.sign(), batch.iq.imag.sign()))[0], batch.labels)
    frequency = np.repeat([0.05, 0.09, 0.05], [25600, 25600, WINDOW - 51200])
    assert judge(compact, torch.from_numpy(np.exp(2j * np.pi * frequency.cumsum()))[None])[0] == 0


def test_a_saved_model_loads_the_same(compact):
    save_model(compact, "copy.safetensors")
    assert gr_fhadv.load_model("copy.safetensors").fingerprint() == compact.fingerprint()


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


def test_loading_never_runs_code_and_names_what_is_wrong():
    torch.save(Trap(), "pickled.pt")
    save_file({"x": torch.zeros(1)}, "future.safetensors", {"fhadv": json.dumps({"format": 2, "kind": "model"})})
    causes = {
        "pickled.pt": "pickled files are never loaded",
        "future.safetensors": "upgrade",
        WEIGHTS / "generator-compact.safetensors": "holds a generator",
        "vgg": "give one of compact",
    }
    for source, cause in causes.items():
        with pytest.raises(gr_fhadv.FhadvError, match=cause):
            gr_fhadv.load_model(source)
    assert not Path("sprung").exists()
    with pytest.raises(gr_fhadv.FhadvError, match="not available"):
        gr_fhadv.load_model(device="cuda:99")


def test_a_users_model_is_probed_and_left_as_it_was():
    module = RadioMLNet().train()
    model = gr_fhadv.as_model(module)
    assert (model.layout, model.window, len(model.labels), module.training) == ("[2, n]", 128, 11, True)
    module.window = 100
    with pytest.raises(gr_fhadv.FhadvError, match="window of 100"):
        gr_fhadv.as_model(module)


@pytest.mark.parametrize("own_model", [False, True])
@pytest.mark.parametrize("rate", [12.8e6, 8e6])
def test_a_caller_may_reuse_its_buffer(own_model, rate, compact):
    model = gr_fhadv.as_model(RadioMLNet()) if own_model else compact
    samples, buffer = signal(2, 200_000, 5)[0], np.empty(25_000, np.complex64)
    converter, classifier, got = Converter(rate, 12.8e6), StreamClassifier(model), []
    for chunk in samples.reshape(-1, len(buffer)):
        buffer[:] = chunk
        got += classifier.process(converter.process(buffer))
        buffer[:] = np.nan
    got += classifier.process(converter.flush()) + classifier.flush()
    wanted = in_chunks(StreamClassifier(model), in_chunks(Converter(rate, 12.8e6), samples))
    assert [verdict.label for verdict in got] == [verdict.label for verdict in wanted]
    assert np.allclose([v.probabilities for v in got], [v.probabilities for v in wanted], atol=1e-4)


def test_a_short_window_model_gets_every_window_and_a_detector():
    model, rng = gr_fhadv.as_model(RadioMLNet()), np.random.default_rng(0)
    qpsk = np.repeat(1j ** rng.integers(4, size=10_000), 8).astype(np.complex64)
    noise = rng.normal(size=160_000).astype(np.float32).view(np.complex64)
    for samples, present in ((signal(count=80_000)[0], True), (qpsk + 0.1 * noise, True), (noise, False)):
        verdicts = in_chunks(StreamClassifier(model), samples, [7001])
        assert [verdict.sample_start for verdict in verdicts] == list(range(0, 80_000 - 127, 128))
        assert {verdict.label is not None for verdict in verdicts} == {present}
