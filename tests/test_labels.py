"""Labels and other annotations, and the signal power that they store."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import WINDOW, fhadv, refusal, signal, stream_through, valid_metadata, write_pair

from gr_fhadv import blocks, open_recording
from gr_fhadv.recording.tuning import tune
from gr_fhadv.waveform import HopPlan
from gr_fhadv.waveform.plan import SignalClass
from gr_fhadv.waveform.power import checked_power

SILENCE = np.zeros(1000, np.complex64)
PLAN = """
sample_rate = 1e6
symbol_rate = 12500
channels = 16
classes = [{{name = "{}", hop_rate = 625, band = [-4e5, 4e5]}}, {{name = "{}", hop_rate = 1250, band = [-4e5, 4e5]}}]
"""
NETWORK = """
from torch import nn
def build():
    net = nn.Sequential(nn.Flatten(), nn.Linear(256, 5))
    net.window, net.labels = 128, ["BPSK", "QPSK", "QAM16", "GFSK", "4"]
    return net
"""


def stored(base):
    return json.loads(Path(f"{base}.sigmf-meta").read_text())


def spans(base, **reading):
    return [(burst.start, burst.count, burst.label) for burst in open_recording(base, **reading).bursts]


def test_annotating_changes_only_annotations():
    note = {"core:sample_start": "7", "core:label": 7, "core:comment": None, "odd": [1]}
    captures = [{"core:sample_start": start, "core:datetime": 4042322160} for start in (0, WINDOW)]
    write_pair("x", signal(2, 2 * WINDOW)[0], {"core:datatype": "CF32_LE", "core:sample_rate": "1e7"}, captures, [note])
    before = stored("x") | {"lab": {"seat": 4}}
    Path("x.sigmf-meta").write_text(json.dumps(before))
    Path("x.sigmf-meta").chmod(0o600)
    fhadv("classify", "x", "--annotate", "--rate", 12.8e6, "--datatype", "fc32")
    fhadv("label", "x", "--class", 2, "--rate", 4e6)
    after = stored("x")
    assert [extension["name"] for extension in after["global"].pop("core:extensions")] == ["fhadv"]
    assert (len(after["annotations"]), note in after["annotations"]) == (4, True)
    assert after | {"annotations": [note]} == before
    assert Path("x.sigmf-meta").stat().st_mode & 0o777 == 0o600


def test_a_label_keeps_the_rest_of_the_one_that_it_replaces():
    old = {"core:sample_start": 50, "core:sample_count": 900, "fhadv:class": 3, "fhadv:nonce": 9, "core:comment": "a"}
    write_pair("x", SILENCE, {"core:offset": 50}, [{"core:sample_start": 50}], [old])
    fhadv("label", "x", "--class", 1, "--start", 100, "--count", 10, "--force")
    assert spans("x") == [(0, 100, 3), (100, 10, 1), (110, 790, 3)]
    entries = valid_metadata("x")["annotations"]
    assert [(e.get("core:comment"), e.get("fhadv:nonce")) for e in entries] == [("a", 9), (None, None), ("a", None)]


def test_a_label_is_a_box_on_its_band_or_on_the_whole_capture():
    write_pair("x", SILENCE, {"core:sample_rate": 4e6}, [{"core:sample_start": 0, "core:frequency": 9e8}])
    for options, edges in (((), (898e6, 902e6)), (("--origin", -1.6e6), (900e6, 901.6e6))):
        fhadv("label", "x", "--class", 1, "--force", *options)
        (entry,) = valid_metadata("x")["annotations"]
        assert (entry["core:freq_lower_edge"], entry["core:freq_upper_edge"]) == edges


def test_labels_take_their_names_from_the_model_or_plan():
    Path("net.py").write_text(NETWORK)
    Path("plan.toml").write_text(PLAN.format("slow", "fast"))
    write_pair("x", SILENCE)
    for options, wanted in (
        (("qam16", "--model", "net.py:build"), (2, "QAM16")),
        ((4, "--model", "net.py:build"), (4, "4")),
        ((1, "--plan", "plan.toml"), (1, "fast")),
        ((1,), (1, "class 1")),
    ):
        fhadv("label", "x", "--force", "--class", *options)
        assert [(entry["fhadv:class"], entry["core:label"]) for entry in stored("x")["annotations"]] == [wanted]
    assert "--model" in refusal("label", "x", "--class", 99)
    fhadv("generate", "own", "--plan", "plan.toml", "--class", "slow", "--seconds", 0.01)
    fhadv("label", "own", "--class", "fast", "--force")
    assert spans("own") == [(0, 10_000, 1)]


def test_a_class_name_that_is_another_class_number_is_refused():
    Path("plan.toml").write_text(PLAN.format("1", "2"))
    assert "number" in refusal("generate", "x", "--plan", "plan.toml", "--class", 1)


@pytest.mark.parametrize(
    "table",
    [
        'File,Class,Start sample,Length,SNR (dB),Notes\nx,1,10,20,-3.5,"two\nlines"\n',
        'sep=;\r\nfile name;label;sample_start;end;snr;comment\r\nx;1,0;10;30;-3,5 dB;"two\nlines"\r\n',
        'file\tclass\tend\tstart\tcount\tsnr_db\tnote\t\nx\t1\t30\t10\t\t-3.5\t"two\nlines"\t\n',
    ],
)
def test_every_column_of_a_table_is_used(table):
    write_pair("x", SILENCE)
    Path("labels.csv").write_text(table)
    fhadv("label", "--csv", "labels.csv")
    (entry,) = valid_metadata("x")["annotations"]
    assert (spans("x"), entry["fhadv:snr_db"], entry["core:comment"]) == ([(10, 20, 1)], -3.5, "two\nlines")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file,class,seconds\na,0,1\n", "column 'seconds'"),
        ("file,class,count,length\na,0,1,2\n", "both give count"),
        ("file,class,\na,0,5\n", "row 2: it has a cell in a column without a title"),
        ('file,class,comment\na,0,"oops\nb,1,\n', "row 2: a quote is not closed"),
        ('file,class\n"a,0\nb",1\n', "row 2: a quote is not closed"),
        ("file,class\na,0\nb,99\n", "row 3: class '99' is not one of classes 0 to 3"),
        ("file,class,count,end\na,0,5,9\n", "end 9 is not"),
        ("file,class,start\na,0,1.23E+02\n", "plain whole number"),
        ("file,class\na,0\n./a.sigmf-data,1\n", "overlap"),
        ("file,class\na,0\nlocked,1\n", "read-only"),
    ],
)
def test_a_bad_table_is_refused_by_its_cause_and_changes_nothing(table, cause):
    for name in ("a", "b", "locked"):
        write_pair(name, SILENCE)
    Path("locked.sigmf-meta").chmod(0o444)
    Path("labels.csv").write_text(table)
    assert cause in refusal("label", "--csv", "labels.csv")
    assert not spans("a")


@pytest.mark.parametrize("snr_db", [None, 10, -3])
def test_a_stated_power_is_kept_unless_the_samples_contradict_it(snr_db):
    samples = signal(3, WINDOW, snr_db)[0]
    assert checked_power(1.0, samples) == checked_power(1.0, samples + np.float32(10)) == 1.0
    for gain in (0.01, 0.6, 30):
        assert checked_power(1.0, samples * np.float32(gain)) == pytest.approx(gain**2, rel=0.12)


def test_a_right_power_survives_deep_noise_and_a_crowded_band():
    crowded = HopPlan(1e6, 125e3, 4, (SignalClass(12500, (-4e5, 4e5)), SignalClass(6250, (-4e5, 4e5))))
    for snr_db in (-20, -10, -5, 0, 5, 20):
        assert [checked_power(1.0, signal(0, WINDOW, snr_db, plan=plan)[0]) for plan in (None, crowded)] == [1, 1]


def test_a_scaled_recording_gets_its_true_power(caplog):
    fhadv("generate", "x", "--class", 0, "--snr", 10, "--seconds", 0.02)
    assert (tune(open_recording("x"), None, None)[0].bursts[0].power, caplog.text) == (1, "")
    (open_recording("x").read() / 100).tofile("x.sigmf-data")
    tags = stream_through(blocks.sigmf_source("x"))[1]
    assert [value["signal_power"] for _, key, value in tags if key == "fhadv_burst"] == [pytest.approx(1e-4, rel=0.05)]
    assert "-40.0 dB from the stored power" in caplog.text
    fhadv("attack", "x", "y", "--method", "noise")
    added = open_recording("y").read() - open_recording("x").read()
    assert 10 * np.log10(np.mean(abs(added) ** 2) / 1e-4) == pytest.approx(-10, abs=0.5)
    assert open_recording("y").fields["fhadv:attack"]["psr_db"] == pytest.approx(-10, abs=0.5)
