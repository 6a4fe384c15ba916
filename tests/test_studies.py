import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, fhadv, refusal, write_pair
from short_windows import NAMES, SAMPLES, Matched, model_file, no_figures, pooled, tones  # noqa: F401
from torch import nn

from gr_fhadv import as_model, open_recording
from gr_fhadv.attacks import FGSM
from gr_fhadv.datasets import array_windows
from gr_fhadv.datasets.labelled import CaptureWindows, labelled_runs
from gr_fhadv.evaluation import DigitalSweep, Runner
from gr_fhadv.evaluation.samples import stored_samples
from gr_fhadv.reports import plot_window
from gr_fhadv.reports.columns import where
from gr_fhadv.reports.style import styles
from gr_fhadv.reports.tables import Column, as_text
from gr_fhadv.studies.evaluation import evaluate
from gr_fhadv.studies.training import train

IQ, LABELS, SNRS = tones(snrs=(10.0, 20.0))
CLEAN = ROOT / "recordings/clean"
RELEASED_KEYS = """kind model listener attack psr_cap_db step_cap snr_db windows right_before accuracy accuracy_low
accuracy_high no_signal successes asr asr_low asr_high asr_among_right asr_among_right_low asr_among_right_high acac
acac_low acac_high actc actc_low actc_high acac_over_all actc_over_all atc_seconds ssim ssim_low ssim_high psr_db
psr_reference changed changed_low changed_high timeouts"""


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("evaluate --stock-channel", "--stock-channel needs --over-air"),
        ("evaluate --radio-rate 4e6", "--radio-rate needs --over-air"),
        ("evaluate --bursts 2", "--bursts needs --over-air"),
        ("evaluate --trials 2", "--trials needs --over-air"),
        ("evaluate --patterns 2", "--patterns needs --over-air"),
        ("evaluate --generator g", "--generator"),
        ("evaluate --method fgsm --trim 2", "--trim is for the methods bpnt-jsma"),
        ("evaluate --method none --psr -5", "--psr"),
        ("evaluate --method none --target 1", "--target"),
        ("evaluate --method gpd", "unknown method 'gpd'"),
        ("evaluate --origin 0", "--origin"),
        ("evaluate --rate 1e6", "--rate"),
        ("evaluate --classes a,b", "--classes"),
        ("evaluate --over-air --windows 3", "--windows"),
        ("evaluate --over-air --varied", "--varied"),
        ("evaluate --over-air --target 1", "--target"),
        ("evaluate --over-air --margin 1", "--margin"),
        ("evaluate CLEAN --varied", "--varied"),
        ("evaluate CLEAN --snr 3", "--snr 3 matches no window"),
        ("evaluate CLEAN --model NAMED", "has other classes (low"),
        ("evaluate a.npz --datatype ci8", "--datatype"),
        ("evaluate CLEAN --over-air", "fhadv score"),
        ("evaluate --room --radio-rate 4e6", "--radio-rate"),
        ("evaluate --over-air --method strongest", "digital only"),
        ("evaluate a.npz CLEAN", "one .npz"),
        ("train m --psr -5", "--psr"),
        ("train m --channel 0", "--channel"),
        ("train m --model resnet --from compact", "not both"),
        ("train m --schedule one-cycle --patience 3", "--patience"),
        ("train m --generator --adversarial", "--adversarial"),
        ("train m CLEAN --paper-data", "not both"),
    ],
)
def test_an_option_is_used_or_refused_by_name(command, named):
    words = {"CLEAN": CLEAN, "NAMED": model_file(f"net = Matched(); net.labels = {NAMES}; return net")}
    assert named in refusal(*(words.get(word, word) for word in command.split()))
    assert [file.name for file in Path().iterdir()] == ["net.py"]


def test_options_reach_the_methods_that_take_them_and_rows_keep_the_released_keys():
    rows = pooled(evaluate(Matched(), IQ, LABELS, methods=["pgd", "bpnt-jsma"], steps=3, trim=0, psr_db=-6).rows)
    assert [(row["step_cap"], row["accuracy"]) for row in rows.values()] == [(None, 1), (3, 1), (3, 1)]
    assert set(RELEASED_KEYS.split()) <= set(rows["pgd"])


def test_an_option_that_only_some_default_methods_take():
    rows = pooled(evaluate(Matched(), IQ[:3], LABELS[:3], steps=2, queries=2).rows)
    assert [rows[name]["step_cap"] for name in ("fgsm", "pgd", "bpnt-jsma")] == [1, 2, 2]


def test_models_of_one_class_stay_apart_and_keep_their_mode_and_statistics():
    modules = [nn.Sequential(nn.BatchNorm1d(2), Matched(order)) for order in ((0, 1, 2), (1, 2, 0))]
    models, samples = [as_model(each, SAMPLES) for each in modules], stored_samples(array_windows(IQ, LABELS))
    rows = DigitalSweep(models, [("none", None), ("fgsm", FGSM())], samples).run(Runner())
    assert [pooled(rows, model=name)["none"]["accuracy"] for name in ("Sequential", "Sequential (2)")] == [1, 0]
    assert "training mode" in str(evaluate(modules, IQ, LABELS, methods="fgsm"))
    assert all(each.training and each[0].training and each[0].num_batches_tracked == 0 for each in modules)


class Opaque(Matched):
    def forward(self, x):
        return torch.from_numpy(np.einsum("bcn,kcn->bk", x.numpy(force=True), self.filters.weight.numpy(force=True)))


def test_an_attack_that_could_not_move_is_never_shown_as_robustness():
    def idle(model, iq, labels, psr_db):
        return iq

    report = evaluate(Opaque(), IQ, LABELS, methods=["pgd", idle], psr_db=0)
    rows = pooled(report.rows)
    assert [(row["accuracy"], row.get("asr"), row.get("problem")) for row in rows.values()] == [
        (1, None, None),
        (None, None, "no gradient"),
        (None, None, "could not move"),
    ]
    assert str(report).count("That is not robustness") == 2


class Dice(Matched):
    def forward(self, x):
        return super().forward(x) + 3 * torch.randn(len(x), 3)


def test_a_randomised_model_is_judged_on_fresh_draws():
    def lucky(model, iq, labels, psr_db):
        for _ in range(20):
            model(iq)
        return iq * 1.001

    torch.manual_seed(0)
    report = evaluate(Dice(), *tones(400)[:2], methods=[lucky, "pgd"], psr_db=-40)
    accuracies = [row["accuracy"] for row in pooled(report.rows).values()]
    assert 0.9 < min(accuracies) <= max(accuracies) < min(min(accuracies) + 0.03, 1)
    assert "randomised" in str(report)


def test_by_default_strongest_attacks_a_model_without_a_gradient():
    rows = pooled(evaluate(Opaque(), IQ[::8], LABELS[::8], psr_db=0, queries=100).rows)
    assert {name: row["accuracy"] for name, row in rows.items()} == {
        **{"none": 1, "strongest": 0},
        **dict.fromkeys(("fgsm", "pgd", "bpnt-jsma")),
    }


class Brightest(nn.Module):
    """Tells two neighbouring tones apart by their power, at any timing and phase."""

    window, sample_rate = SAMPLES, 20e6

    def forward(self, iq):
        return torch.fft.fft(iq)[:, 4:6].abs() / 2


@pytest.mark.parametrize("room", [False, True])
def test_over_the_air_on_windows_beats_the_noise_control_and_sends_the_cleanest(room):
    labels, rng = np.arange(24) % 2, np.random.default_rng(0)
    spectra = np.zeros((24, SAMPLES), complex)
    spectra[:, 3:7] = np.where(np.arange(4) == labels[:, None] + 1, 1, 0.6) * np.exp(6j * rng.random((24, 4)))
    iq, snr_db = np.fft.ifft(spectra, norm="forward"), np.where(np.arange(24) < 16, 30, 0)
    settings = {"methods": "l2-pgd", "steps": 8, "snrs": [15], "trials": 2, "over_air": True, "room": room}
    rows = {row["attack"]: row for row in evaluate(Brightest(), iq, labels, snr_db=snr_db, **settings).rows}
    assert min(rows["none"]["accuracy"], rows["noise"]["accuracy"]) > 0.7 > 0.3 > rows["l2-pgd"]["accuracy"]
    assert rows["none"]["accuracy_low"] < 0.81  # as for 16 windows, not 32 trials
    assert rows["noise"]["psr_db"] > rows["l2-pgd"]["psr_db"] - 0.1
    for row in (rows["noise"], rows["l2-pgd"]):
        assert (row["windows"], row["out_of_band"] < 0.01, row["psr_db"] < -9.99) == (32, True, True)
        assert ("room" in row["kind"]) == room


def test_the_room_gives_curves_against_psr_for_bursts(no_figures):  # noqa: F811
    command = "evaluate --room --method prepared --psr -20,-5 --bursts 1 --trials 1 --out e"
    assert "PSR for 90% wrong" in fhadv(*command.split())
    rows = json.loads(Path("e/results.json").read_text())["rows"]
    weak, strong = where(rows, attack="prepared", listener="compact", **{"class": "all"})
    assert (weak["kind"], weak["snr_db"]) == ("over the air (simulated room)", 10)
    assert weak["wrong"] < strong["wrong"]
    assert "changed: room" in refusal(*command.replace("--room", "--over-air --snr 10").split())


def test_psr_on_captures_refers_to_the_signal_where_the_snr_is_annotated(compact):
    labelled = {"core:sample_start": 0, "fhadv:class": 0, "fhadv:snr_db": -10, "fhadv:signal_power": 1}
    write_pair("x", 5 * tones(100, (-10.0,))[0][:100], annotations=[labelled])  # after a gain
    row = pooled(evaluate(Matched(), "x", methods="fgsm", windows=100).rows)["fgsm"]
    assert (row["psr_reference"], row["ssim"] > 0.99) == ("signal", True)
    windows = CaptureWindows(labelled_runs([open_recording("x")], as_model(Matched()), None), SAMPLES)
    assert np.mean([windows[index].power for index in range(100)]) == pytest.approx(25, rel=0.1)
    fhadv("generate", "narrow", "--class", 0, "--bursts", 1, "--snr", -5, "--rate", 4e6, "--origin", -1.6e6)
    resampled = CaptureWindows(labelled_runs([open_recording("narrow")], compact, None), compact.window)
    assert resampled[1].power == pytest.approx(1, rel=0.15)


def test_hardening_makes_a_classifier_robust():
    """A faint tone always tells the class, and a strong one mostly. An attack can afford to flip only the first."""

    def data(seed):
        rng = np.random.default_rng(seed)
        labels, spectrum = rng.integers(2, size=600), np.zeros((600, SAMPLES), complex)
        spectrum[:, 3] = (2 * labels - 1) * np.where(rng.random(600) < 0.9, 1, -1)
        spectrum[:, 9] = (2 * labels - 1) * 0.1
        return np.fft.ifft(spectrum, norm="forward"), labels

    left = []
    for adversarial in (False, True):
        torch.manual_seed(0)
        net = nn.Sequential(nn.Flatten(), nn.Linear(2 * SAMPLES, 2))
        train(net, *data(0), adversarial=adversarial, epochs=4, epoch_windows=640, learning_rate=0.05)
        left.append(pooled(evaluate(net, *data(1), methods="pgd").rows)["pgd"]["accuracy"])
    assert left[0] < 0.2 < 0.8 < left[1]


def test_the_reports_files_are_fit_for_a_paper_and_keep_users_text_as_text():
    model = as_model(Matched(), labels=["$x^{$", "<b>&", "_3"])
    model.name = "[50%_a&b]<i>\\$"
    report = evaluate(model, IQ, LABELS, snr_db=SNRS, methods=["fgsm", "pgd"], psr_db=[-10, 0], out="e")
    assert report.figure_names == ["accuracy-snr", "accuracy-psr", "confusion", "window"]
    for name in report.figure_names:
        pdf = Path(f"e/{name}.pdf").read_bytes()
        assert (pdf[:4], b"/Type3" in pdf, "<svg" in Path(f"e/{name}.svg").read_text()) == (b"%PDF", False, True)
    latex, page = Path("e/summary.tex").read_text(), Path("e/report.html").read_text()
    assert r"{[}50\%\_a\&b{]}\textless{}i\textgreater{}\textbackslash{}\$ & pgd & $-$10 & 48 & 100.0\%" in latex
    assert len({len(re.findall(r"(?<!\\)&", line)) for line in latex.splitlines() if line.endswith("\\\\")}) == 1
    assert ("<i>" in page, page.count("<img"), "[50%_a&amp;b]&lt;i&gt;" in page) == (False, 4, True)
    assert json.loads(Path("e/results.json").read_text())["rows"] == report.rows
    assert pooled(report.rows)["none"]["confusion"] == (16 * np.eye(3)).tolist()
    for name in ("accuracy-snr", "accuracy-psr"):
        colours = [line.get_color() for line in report.figure(name).axes[0].lines]
        assert colours == [styles([attack])[attack].color for attack in ("none", "fgsm", "pgd")]


def test_twelve_attacks_have_twelve_looks():
    ours = ["none", "fgsm", "i-fgsm", "mi-fgsm", "pgd", "l2-pgd", "nt-jsma", "bpnt-jsma", "strongest"]
    looks = styles([*ours, "a.py:one", "a.py:two", "a.py:three"]).values()
    assert len({look.color for look in looks}) == len({look.marker for look in looks}) == 12


def test_one_windows_picture_shows_the_gradient_and_what_was_added():
    signal, _, saliency, _, added, _ = plot_window(Matched(), IQ[:1], [0], FGSM(psr_db=-10)).axes
    assert np.allclose(signal.lines[0].get_ydata(), IQ[0].real)
    assert np.corrcoef(np.sign(saliency.lines[0].get_ydata()), added.lines[0].get_ydata())[0, 1] > 0.95


def test_terminal_tables_cut_nothing_and_read_no_markup():
    rows = [{"name": "[bold]:smile:[/x]\x1b[2J" + "w" * 300, "value": 123456.789}]
    line = as_text([Column("Name", "name"), Column("[red]", "value", ".3f")], rows).splitlines()[1]
    assert line == "[bold]:smile:[/x] [2J" + "w" * 300 + "  123456.789"
