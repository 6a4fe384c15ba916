import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import FRESH, PLAN, ROOT, fhadv, fhadv_json, labels_of, messages_from, refusal, windows, write_pair

import gr_fhadv
from gr_fhadv import blocks
from gr_fhadv.attacks import BPNTJSMA
from gr_fhadv.evaluation import digital, paper, ssim
from gr_fhadv.evaluation.metrics import mean, moments, share, share_by_burst
from gr_fhadv.evaluation.tally import Heard, add_up, summarise, tally_verdicts
from gr_fhadv.runtime.stock_channel import gnuradio_channel
from gr_fhadv.waveform import Channel
from gr_fhadv.waveform.convert import Converter
from gr_fhadv.waveform.stream import whole


def rows_in(folder):
    return json.loads(Path(folder, "results.json").read_text())["rows"]


def test_metrics_on_a_worked_example():
    labels, clean = torch.zeros(4, dtype=torch.long), torch.ones(4, 8, dtype=torch.complex64)
    before = Heard(torch.eye(3)[[0, 0, 0, 1]], {})
    after = torch.tensor([[0.1, 0.8, 0.1], [0.9, 0.1, 0], [0.9, 0.1, 0], [0.3, 0.6, 0.1]])
    verdicts = tally_verdicts(labels, before, Heard(after, {"no_signal": 1, "foreign": 2}), None)
    cost = {"seconds": 4, "psr": 0.4, "timeouts": 1, "stuck": 0, "power_known": 4}
    cost |= dict.fromkeys(("ssim", "changed"), moments(clean[:, 0].real))
    row = summarise(add_up([verdicts | cost] * 2))
    wanted = {"asr": 0.5, "asr_among_right": 1 / 3, "acac": 0.7, "actc": 0.2, "acac_over_all": 0.35}
    wanted |= {"actc_over_all": 0.1, "atc_seconds": 2, "psr_db": -10, "timeouts": 2, "no_signal": 2, "foreign": 4}
    assert {key: row[key] for key in wanted} == pytest.approx(wanted)
    assert row["confusion"] == [[4, 4, 0], [0, 0, 0], [0, 0, 0]]


def test_ssim_is_the_correlation_of_the_features():
    first, noise = torch.randn(2, 1, 999, dtype=torch.complex64) * 1e-9
    wanted = np.corrcoef(*(torch.view_as_real(iq).flatten() for iq in (first, first + noise)))[0, 1]
    assert ssim(first, first + noise).item() == pytest.approx(wanted)


def test_intervals_and_votes():
    assert share("x", 81, 263) == pytest.approx({"x": 0.308, "x_low": 0.2553, "x_high": 0.3662}, abs=1e-4)
    alike, apart = share_by_burst("x", [5] * 8, [10] * 8), share_by_burst("x", [0, 10] * 4, [10] * 8)
    assert apart["x_low"] == pytest.approx(share("x", 4, 8)["x_low"])
    assert share_by_burst("x", [4, 6] * 4, [10] * 8)["x_low"] > apart["x_low"] <= alike["x_low"]
    assert mean("x", *moments(torch.tensor([0.4, 0.5, 0.6])))["x_high"] == pytest.approx(0.5 + 0.196 / 3**0.5, abs=1e-4)
    assert (mean("x", *moments(torch.tensor([0.1, 1, 1])))["x_high"], mean("x", 1, 0.6, 0.36)["x_low"]) == (1, 0)


def test_evaluate_writes_its_files_measures_transfer_and_resumes(monkeypatch):
    arguments = ["evaluate", "--method", "pgd", "--snr", "-10,0", "--psr", "-10,-30", "--windows", 1, "--out", "e"]
    arguments += ["--listener", "ridge"]
    fhadv(*arguments)
    rows = rows_in("e")
    overall = {(row["listener"], row["psr_cap_db"]): row for row in rows if row["snr_db"] == "all"}
    assert overall["compact", None]["accuracy"] == overall["compact", -30]["accuracy"] == 1
    assert overall["compact", -10]["asr"] > overall["ridge", -10]["asr"]
    assert overall["compact", -10]["psr_db"] <= -10
    assert len(list(csv.DictReader(Path("e/results.csv").read_text().splitlines()))) == len(rows) == 18
    assert "http" not in Path("e/report.html").read_text().replace("base64", "")[:2000]
    lines = Path("e/journal.jsonl").read_text()
    Path("e/journal.jsonl").write_text(lines[:-40])  # as a crash would leave it
    measure, calls = digital.DigitalSweep._measure, []
    monkeypatch.setattr(digital.DigitalSweep, "_measure", lambda *given: calls.append(1) or measure(*given))
    fhadv(*arguments)
    assert len(calls) == 1
    assert [row.get("asr") for row in rows_in("e")] == [row.get("asr") for row in rows]
    assert "--force" in refusal(*arguments, "--seed", 5)


def test_a_users_model_works_in_every_command_and_block():
    Path("=my<i>net.py").write_text(
        f"import sys\nsys.path.append({str(ROOT / 'tests')!r})\nfrom helpers import RadioMLNet as build\n"
    )
    model = ["--model", "=my<i>net.py:build"]
    symbols = np.random.default_rng(0).integers(4, size=1024)
    write_pair("x", np.repeat(1j**symbols, 16).astype(np.complex64), {"core:sample_rate": 2e6})
    verdicts = fhadv_json("classify", "x", *model)
    assert (len(verdicts), verdicts[1]["sample_start"], len(verdicts[0]["probabilities"])) == (64, 256, 11)
    before = [verdict["label"] for verdict in verdicts]
    assert [
        v["label"] for v in messages_from(blocks.sigmf_source("x"), blocks.classifier(model[1]), port="verdicts")
    ] == before
    fhadv("attack", "x", "y", *model)
    after = labels_of("y", *model)
    assert None not in before + after
    assert np.mean(np.array(before) != after) >= 0.9
    assert "samples a second" in refusal("evaluate", *model)
    assert "hop plan at its own rate" in refusal("attack", "x", "z", "--over-air", *model)
    fhadv("label", "x", "--class", 7, "--count", 8192, *model)
    fhadv("label", "x", "--class", 10, "--start", 8192, *model)
    fhadv("evaluate", "x", *model, "--out", "e")
    assert {row["windows"] for row in rows_in("e")} == {20}
    assert "<i>" not in Path("e/report.html").read_text()
    assert "'=my<i>net.py:build" in Path("e/results.csv").read_text()
    assert "validation accuracy" in fhadv("train", "w.safetensors", "x", *model, "--epochs", 1, "--epoch-windows", 32)


def test_reproduce_puts_our_figures_beside_the_papers(monkeypatch):
    monkeypatch.setattr(paper, "PAPER_SNRS", (-20.0,))
    monkeypatch.setattr(paper, "SWEEP_SNR_DB", -20.0)
    assert "84.8%" in fhadv("reproduce", "--quick", "--out", "r")
    rows = [row for row in rows_in("r") if "paper_asr" in row]
    assert len(rows) == 3 * 7
    assert all(row["asr"] == 1 for row in rows if row["attack"] == "bpnt-jsma")
    assert sorted(file.name for file in Path("r").glob("*.png")) == [f"figure{number}.png" for number in range(2, 7)]


def test_a_margin_buys_a_confident_wrong_class_with_power():
    for margin in (0, 4):
        fhadv("evaluate", "--method", "bpnt-jsma", "--snr", 10, "--windows", 1, "--margin", margin, "--out", margin)
    bare, clear = (next(row for row in rows_in(folder) if "acac" in row) for folder in "04")
    assert bare["acac"] < 0.7 < 0.95 < clear["acac"]
    assert bare["psr_db"] < clear["psr_db"] <= -10
    assert "--margin" in refusal("attack", ROOT / "recordings/clean", "out", "--over-air", "--margin", 4)


def test_the_hardened_model_resists_an_attack_made_for_it(compact):
    batch, attack = windows(10, 2), BPNTJSMA(psr_db=-13, steps=30)
    plain, hardened = (
        attack(model, batch.iq, batch.labels) for model in (compact, gr_fhadv.load_model("compact-hardened"))
    )
    assert hardened.success.sum() <= plain.success.sum() / 2


def test_score_through_a_simulated_radio():
    """Generate, attack, play, record, score: the capture starts late, loses a burst, and clips once."""
    fhadv("generate", "clean", "--class", 1, "--bursts", 9, "--gap", 0.002, "--seed", FRESH)
    fhadv("attack", "clean", "sent", "--method", "generator", "--interleave")
    sent = gr_fhadv.open_recording("sent")
    samples, period = sent.read(), sent.bursts[1].start
    samples[4 * period : 5 * period] = 0
    air = gnuradio_channel(samples[period // 2 :], Channel(snr_db=10, offset_hz=48e3, clock_ppm=20, phase=1), 3)
    parts = whole(Converter(PLAN.sample_rate, 4e6, -1.6e6), air).view(np.float32) * 400
    parts[-450_000:] = parts[-450_000:].clip(-350, 350)
    write_pair("rx", parts.astype("<i2"), {"core:datatype": "ci16_le", "core:sample_rate": 4e6})
    rows = {row["condition"]: row for row in fhadv_json("score", "rx", "--sent", "sent", "--origin", -1.6e6)}
    assert {name: (row["bursts"], row["bursts_lost"]) for name, row in rows.items()} == {
        "clean": (1, 0),
        "noise": (2, 1),
        "decoy": (3, 0),
        "attacked": (2, 0),
    }
    assert rows["clean"]["confusion_by_burst"][1] == [0, 1, 0, 0, 0]
    assert rows["attacked"]["confusion_by_burst"][1] == [0, 0, 0, 2, 0]
    assert rows["noise"]["wrong"] == 0 < rows["noise"]["no_signal"]
    assert [name for name, row in rows.items() if row["clipped"]] == ["decoy"]
    assert rows["clean"]["snr_db"] == pytest.approx(10, abs=0.7)
    assert rows["clean"]["offset_hz"] == pytest.approx(48e3, abs=100)
    assert all(row["ber"] == 0 for row in rows.values())
    assert "attacked: windows" in fhadv("score", "rx", "--sent", "sent", "--origin", -1.6e6)
    fhadv("generate", "other", "--class", 1, "--bursts", 1)
    assert "no burst of other" in refusal("score", "rx", "--sent", "other", "--origin", -1.6e6)
