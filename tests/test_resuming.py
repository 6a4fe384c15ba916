import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import WINDOW, fhadv, invoke, refusal, valid_metadata, write_pair
from short_windows import SAMPLES, Matched, model_file, no_figures, pooled, tones  # noqa: F401

from gr_fhadv import FhadvError, open_recording
from gr_fhadv.datasets import WindowSet, generated, shards
from gr_fhadv.evaluation import DigitalSweep
from gr_fhadv.reports.report import Report
from gr_fhadv.resume import digest
from gr_fhadv.studies.evaluation import evaluate
from gr_fhadv.studies.training import train

pytestmark = pytest.mark.usefixtures("no_figures")
RECIPE = {"epochs": 3, "epoch_windows": 8, "batch": 4, "learning_rate": 0.1}


def capture(labels=(0, 1, 2), seed=0):
    """Eight windows of each tone, with these labels."""
    annotations = [
        {"core:sample_start": 8 * SAMPLES * number, "core:sample_count": 8 * SAMPLES, "fhadv:class": label}
        for number, label in enumerate(labels)
    ]
    stamp = Path("x.sigmf-data").stat() if Path("x.sigmf-data").exists() else None
    write_pair("x", tones(seed=seed)[0], annotations=annotations)
    if stamp:  # only the content may tell
        os.utime("x.sigmf-data", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))


@pytest.fixture
def neighbour(monkeypatch):
    """Writes a module that a user's file imports, as if between two runs."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(Path.cwd())

    def write(text):
        sys.modules.pop("neighbour", None)
        Path("neighbour.py").write_text(text)

    yield write
    sys.modules.pop("neighbour", None)


def interrupt(done, total, remark):
    if done > 2:
        raise KeyboardInterrupt


def test_a_digest_tells_apart_what_differs():
    def scaled(factor):
        return lambda x: factor * x

    different = [1, "1", [1], [[1]], {"a": 1}, {"b": 1}, np.zeros(2000), np.eye(1, 2000, 1000)[0], scaled(1), scaled(2)]
    assert len(set(map(digest, different))) == len(different)
    assert digest(scaled(1), {"a": 1, "b": torch.ones(2)}) == digest(scaled(1), {"b": torch.ones(2), "a": 1})


def test_evaluate_resumes_only_the_same_captures_and_model(neighbour, monkeypatch):
    capture()
    neighbour("ORDER = 0, 1, 2")
    model = model_file("import neighbour; net = Matched(); net.forward = lambda x: net.filters(x)[:, neighbour.ORDER, 0]; return net")  # fmt: skip  # noqa: E501
    command = ["evaluate", "x", "--model", model, "--method", "none", "--out", "e"]
    fhadv(*command)
    with Path("e/journal.jsonl").open("a") as journal:
        journal.write('\n5\n[1]\n"ab"\nnull\n{"cut')
    with monkeypatch.context() as patch:
        patch.delattr(DigitalSweep, "_attack")  # so nothing can be measured
        fhadv(*command)
    assert pooled("e")["none"]["accuracy"] == 1
    assert "changed: data" in refusal(*command, "--windows", 3)
    assert "data" in refusal(*command, "--datatype", "ci32_le")
    capture(seed=1)
    assert "changed: data" in refusal(*command)
    capture(labels=(1, 0, 2))
    assert "changed: data" in refusal(*command)
    capture()
    neighbour("ORDER = 1, 2, 0")
    assert "changed: model" in refusal(*command)
    assert pooled("e")["none"]["accuracy"] == 1
    fhadv(*command, "--force")
    assert pooled("e")["none"]["accuracy"] == 0


def test_evaluate_notices_a_change_in_a_users_attack_or_what_it_imports(neighbour):
    source = "def turn(model, iq, labels, psr_db):\n    import neighbour\n    return iq * neighbour.GAIN\n"
    Path("mine.py").write_text(source)
    neighbour("GAIN = -1")
    iq, labels, _ = tones()

    def run():
        return pooled(evaluate(Matched(), iq, labels, methods="mine.py:turn", psr_db=10, out="e").rows)

    assert run()["mine.py:turn"]["asr"] == run()["mine.py:turn"]["asr"] == 1
    for text, imported in ((source, "GAIN = -1  # edited"), (source + "# edited", "GAIN = -1")):
        Path("mine.py").write_text(text)
        neighbour(imported)
        with pytest.raises(FhadvError, match="changed: attack"):
            run()


def test_force_leaves_nothing_of_the_old_run_and_all_of_the_users_files(monkeypatch):
    iq, labels, snr_db = tones(snrs=(0.0, 10.0))
    Path("e").mkdir()
    Path("e/settings.json").write_text("mine")
    Path("e/summary.tex").write_text("mine")
    with pytest.raises(FhadvError, match=r"summary\.tex exists"):
        evaluate(Matched(), iq, labels, methods="none", out="e")
    Path("e/summary.tex").rename("e/notes.tex")
    evaluate(Matched(), iq, labels, snr_db=snr_db, methods="fgsm", out="e")
    old = set(Path("e/journal.jsonl").read_text().splitlines())
    assert Path("e/by-snr.tex").exists()
    evaluate(Matched(), iq, labels, methods="none", out="e", force=True)
    assert not old & set(Path("e/journal.jsonl").read_text().splitlines())
    listed = json.loads(Path("e/results.json").read_text())["files"]
    assert {file.name for file in Path("e").iterdir()} == {
        *listed,
        *("results.json", "journal.jsonl", "settings.json", "notes.tex"),
    }
    assert "by-snr.tex" not in listed
    assert Path("e/settings.json").read_text() == Path("e/notes.tex").read_text() == "mine"
    with pytest.raises(FhadvError, match="exists"):
        Report("", "", [], []).save("e")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda: capture(labels=(1, 0, 2)), "data"),
        (lambda: capture(seed=1), "data"),
        (lambda: {"origin": 1e6}, "data"),
        (lambda: {"psr_db": -20}, "adversarial"),
        (lambda: {"model": Matched((1, 0, 2))}, "model"),
        (lambda: Path("m").write_text("put here meanwhile") and None, "the file m"),
    ],
)
def test_training_resumes_only_the_same_work(change, named):
    capture()
    settings = {"iq": "x", "out": "m", "adversarial": True, **RECIPE}
    with pytest.raises(KeyboardInterrupt):
        train(Matched(), **settings, progress=interrupt)
    settings |= {"model": Matched(), **(change() or {})}
    with pytest.raises(FhadvError, match=f"changed: {named}"):
        train(**settings)
    steps = []
    train(**settings, force=True, progress=lambda done, *_: steps.append(done))
    assert (steps[0], Path("m.checkpoint").exists()) == (1, False)


def test_a_forced_training_that_was_stopped_keeps_the_old_file_and_resumes():
    capture()
    Path("m").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        train(Matched(), "x", out="m", force=True, progress=interrupt, **RECIPE)
    assert Path("m").read_text() == "old"
    steps = []
    train(Matched(), "x", out="m", progress=lambda done, *_: steps.append(done), **RECIPE)
    assert steps == [3, 4, 5, 6]
    assert Path("m").read_bytes() != b"old"


def test_dataset_resumes_holds_the_seeded_windows_and_leaves_no_old_shard(monkeypatch):
    assert "32000 windows, 16.8 GB" in fhadv("dataset", "d", "--dry-run")
    monkeypatch.setattr(generated, "PAPER_SNRS", (18.0,))
    monkeypatch.setattr(shards, "SHARD_WINDOWS", 16)
    command = ["dataset", "d", "--datatype", "ci16", "--windows"]
    fhadv(*command, 14)
    whole, stamp = Path("d/train-001.sigmf-data").read_bytes(), Path("d/train-000.sigmf-data").stat().st_mtime_ns
    Path("d/train-001.sigmf-data").write_bytes(whole[:999_999])
    fhadv(*command, 14)
    assert Path("d/train-001.sigmf-data").read_bytes() == whole
    assert Path("d/train-000.sigmf-data").stat().st_mtime_ns == stamp
    assert "changed: windows" in invoke(*command, 10).output
    assert Path("d/train-002.sigmf-meta").exists()
    write_pair("d/train-100", np.ones(4, np.complex64))  # a user's own
    fhadv(*command, 10, "--force")
    names = sorted(file.stem for file in Path("d").glob("*-data"))
    assert names == ["test-000", "train-000", "train-001", "train-100", "validation-000"]
    test, wanted = open_recording("d/test-000"), WindowSet.paper("test", per_cell=10)[2]
    entry = valid_metadata("d/test-000")["annotations"][2]
    assert (entry["fhadv:class"], entry["fhadv:snr_db"], len(test.stretches)) == (wanted.label, 18, 4)
    assert np.allclose(test.read(2 * WINDOW, WINDOW) / entry["fhadv:signal_power"] ** 0.5, wanted.iq, atol=1e-4)
    assert "fhadv:clipped_values" not in test.fields
