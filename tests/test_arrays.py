import pickle
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from helpers import ROOT, fhadv, refusal
from safetensors.torch import load_file
from short_windows import NAMES, SAMPLES, Matched, model_file, no_figures, pooled, tones  # noqa: F401
from torch import nn

from gr_fhadv import FhadvError, as_model
from gr_fhadv.datasets import array_data, array_windows, open_arrays, take
from gr_fhadv.evaluation.samples import stored_samples
from gr_fhadv.studies.evaluation import evaluate

pytestmark = pytest.mark.usefixtures("no_figures")
IQ, LABELS, SNRS = tones(snrs=(0.0, 10.0))
PLANES = np.stack([IQ.real, IQ.imag], 1)
TEXT = np.array(NAMES)[LABELS]


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


@pytest.mark.parametrize(
    ("name", "save", "arrays"),
    [
        ("a.npz", np.savez, {"X": PLANES, "Y": LABELS, "Z": SNRS, "classes": NAMES}),
        ("a.npz", np.savez, {"x": np.asfortranarray(PLANES, ">f8"), "y": LABELS / 1, "snr": SNRS, "mods": NAMES}),
        ("a.npz", np.savez_compressed, {"iq": IQ, "labels": TEXT, "snr_db": SNRS}),
        ("a.npz", np.savez, {"data": PLANES[:, None], "label": TEXT.astype("S")[:, None], "snrs": SNRS}),
        ("a.hdf5", write_hdf5, {"X": PLANES.swapaxes(1, 2), "Y": np.eye(3)[LABELS], "Z": SNRS[:, None], "mods": NAMES}),
        ("a.H5", write_hdf5, {"iq": IQ, "labels": TEXT.tolist(), "snr": SNRS.astype(int)}),
    ],
)
def test_every_way_of_saving_gives_the_same_windows(name, save, arrays):
    save(name, **arrays)
    windows = open_arrays(name).numbered_as(NAMES, "the model")
    for indices in ([47, 0, 30, 0], range(48)):
        batch = take(windows, indices)
        assert np.array_equal(batch.iq, IQ[indices])
        assert (batch.labels.tolist(), batch.snr_db.tolist()) == (LABELS[indices].tolist(), SNRS[indices].tolist())
    assert float(batch.power.mean()) == pytest.approx(1, abs=0.05)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": PLANES, "Y": np.array([Trap()] * 48)}, "pickles are never loaded"),
        ({"X_train": PLANES, "Y": LABELS}, "only X_train, Y"),
        ({"X": PLANES, "iq": IQ, "Y": LABELS}, "both X and iq"),
        ({"X": PLANES[:, 0], "Y": LABELS}, "not real [48, 32]"),
        ({"X": PLANES[..., :16], "Y": LABELS}, "windows of 32 samples, not 16"),
        ({"X": PLANES, "Y": LABELS[1:]}, "48 windows"),
        ({"X": PLANES, "Y": LABELS + 1}, "has class 3"),
        ({"X": PLANES, "Y": LABELS - 0.5}, "class numbers"),
        ({"X": PLANES, "Y": np.ones((48, 3))}, "exactly one class"),
        ({"X": PLANES, "Y": LABELS, "Z": SNRS[1:]}, "48 numbers"),
        ({"X": PLANES * np.where(np.arange(48) == 7, np.nan, 1)[:, None, None], "Y": LABELS}, "window 7 holds NaN"),
    ],
)
def test_bad_arrays_are_refused_by_name(arrays, message):
    np.savez("a.npz", **arrays)
    assert message in refusal("evaluate", "a.npz", "--model", model_file(), "--method", "none")
    assert not Path("ran").exists()


def test_pickles_and_damaged_files_are_refused():
    Path("RML2016.10a_dict.pkl").write_bytes(pickle.dumps(Trap()))
    assert "never loaded" in refusal("train", "m", "RML2016.10a_dict.pkl")
    assert not Path("ran").exists()
    for name, save in (("a.npz", np.savez), ("a.h5", write_hdf5)):
        save(name, X=PLANES, Y=LABELS)
        Path(name).write_bytes(Path(name).read_bytes()[:5000])
        assert name in refusal("evaluate", name)


def test_the_manuals_lines_convert_radioml_2016():
    cells = {(name, snr): PLANES[(TEXT == name) & (SNRS == snr)] for name in NAMES for snr in (0, 10)}  # noqa: SIM300
    Path("RML2016.10a_dict.pkl").write_bytes(pickle.dumps(cells, protocol=2))
    exec((ROOT / "docs/own-models.md").read_text().split("# convert.py")[1].split("```")[0], {})
    rows = evaluate(as_model(Matched(), labels=NAMES), "rml2016.npz", methods="none").rows
    assert [(row["snr_db"], row["windows"], row["accuracy"]) for row in rows] == [
        ("all", 48, 1),
        (0, 24, 1),
        (10, 24, 1),
    ]


def test_classes_go_by_name_where_model_and_data_both_have_names():
    backwards = as_model(Matched((2, 1, 0)), labels=NAMES[::-1])
    for labels, classes in ((LABELS, NAMES), (TEXT, None)):
        assert pooled(evaluate(backwards, IQ, labels, classes=classes, methods="none").rows)["none"]["accuracy"] == 1
    with pytest.raises(FhadvError, match="no class named FM"):
        evaluate(backwards, IQ, LABELS, classes=["low", "FM", "high"])
    assert "Even without an attack" in str(evaluate(Matched((1, 2, 0)), IQ, LABELS, methods="none"))


def test_a_model_that_takes_any_layout_is_given_the_datas():
    flat = nn.Sequential(nn.Flatten(), nn.Linear(2 * SAMPLES, 3, bias=False))
    flat[1].weight.data = Matched().filters.weight.data.swapaxes(1, 2).flatten(1)
    report = evaluate(flat, torch.from_numpy(PLANES.swapaxes(1, 2)), LABELS.tolist(), methods="none")
    assert pooled(report.rows)["none"]["accuracy"] == 1


def test_windows_counts_each_class_at_each_snr():
    rare = np.flatnonzero((LABELS > 0) | (np.arange(48) % 8 < 2))
    windows = array_windows(IQ[rare], LABELS[rare], SNRS[rare])

    def counts(*arguments, **keywords):
        samples = stored_samples(windows, *arguments, **keywords)
        return {each.snr_db: np.bincount(windows.labels[each.indices]).tolist() for each in samples}

    assert counts(3) == {0: [2, 3, 3], 10: [2, 3, 3]}
    assert counts(None, [10]) == {10: [2, 8, 8]}
    assert counts(total=30) == {0: [2, 5, 5], 10: [2, 5, 5]}
    with pytest.raises(FhadvError, match="SNRs are 0, 10"):
        counts(3, [5])


@pytest.mark.parametrize(("name", "save"), [("a.npz", np.savez), ("a.npz", np.savez_compressed), ("a.h5", write_hdf5)])
def test_a_large_file_is_not_loaded(name, save):
    save(name, X=np.zeros((4096, 1024, 2), np.float32), Y=np.arange(4096) % 2)  # 34 MB
    tracemalloc.start()
    assert len(take(open_arrays(name), range(0, 4096, 64)).iq) == 64
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6


def test_train_and_evaluate_on_radioml_2018s_form():
    write_hdf5("r.hdf5", X=PLANES.swapaxes(1, 2), Y=np.eye(3, dtype=int)[LABELS], Z=SNRS[:, None].astype(int))
    recipe = ["--epochs", 3, "--epoch-windows", 64, "--learning-rate", 0.1]
    printed = fhadv("train", "w", "r.hdf5", "--model", model_file("return Matched((1, 2, 0))"), *recipe)
    assert "accuracy 100.0% (36 + 12 windows" in printed
    trained = Matched()
    trained.load_state_dict(load_file("w"))
    assert pooled(evaluate(trained, *tones(seed=1)[:2], methods="none").rows)["none"]["accuracy"] == 1
    data = array_data(open_arrays("r.hdf5"))
    assert not set(data.train.rows) & set(data.validation.rows)
    command = ["evaluate", "r.hdf5", "--model", model_file(), "--classes", ",".join(NAMES), "--out", "e"]
    fhadv(*command, "--method", "pgd", "--psr", 0, "--snr", 10)
    row = pooled("e")["pgd"]
    assert (row["windows"], row["accuracy"], row["psr_reference"]) == (24, 0, "signal")
    assert "is the input" in refusal("train", "r.hdf5", "r.hdf5", "--model", model_file(), "--force")
