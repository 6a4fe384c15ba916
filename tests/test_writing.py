import json
from pathlib import Path

import numpy as np
import pytest
import sigmf
from helpers import (
    ROOT,
    WINDOW,
    decibels,
    fhadv,
    fhadv_json,
    finish,
    labels_of,
    refusal,
    signal,
    start_python,
    valid_metadata,
    wait_until,
    write_pair,
)

from gr_fhadv import open_recording
from gr_fhadv.recording import RecordingWriter

SHORT = ("--seconds", 0.021)


def test_generate_is_seeded_valid_and_opens_in_sigmf():
    for name in "ab":
        fhadv("generate", name, "--class", 2, "--snr", 3, "--seed", 9, *SHORT)
    assert Path("a.sigmf-data").read_bytes() == Path("b.sigmf-data").read_bytes()
    assert valid_metadata("a")["annotations"][0]["fhadv:class"] == 2
    assert np.array_equal(sigmf.fromfile("a.sigmf-meta").read_samples(), open_recording("a").read())
    assert open_recording("a").count == 268_800
    assert "classes 0 to 3" in refusal("generate", "c", "--class", 4)


def test_nothing_is_overwritten_without_force_and_the_input_never():
    fhadv("generate", "a", "--class", 0, *SHORT)
    before = {file: file.read_bytes() for file in Path().iterdir()}
    Path("alias.sigmf-data").symlink_to("a.sigmf-data")
    assert "--force" in refusal("generate", "a", "--class", 1)
    for out in ("a", "./a.sigmf-meta", "alias"):
        assert "is the input" in refusal("attack", "a", out, "--force")
    assert all(file.read_bytes() == content for file, content in before.items())
    fhadv("generate", "a", "--class", 1, "--force", *SHORT)
    assert labels_of("a") == [1] * 4
    fhadv("attack", "a", "b", "--method", "noise")
    assert "--force" in refusal("attack", "a", "b", "--method", "decoy")
    fhadv("attack", "a", "b", "--method", "decoy", "--force")
    assert fhadv_json("info", "b")[0]["attack"]["method"] == "decoy"


@pytest.mark.parametrize("datatype", ["ci16_le", "cu8"])
def test_an_attack_written_as_integers_does_not_clip_and_still_wins(datatype):
    fhadv("generate", "a", "--class", 0, "--snr", 10, "--seconds", 0.03)
    fhadv("attack", "a", "b", "--out-datatype", datatype)
    assert not {0, None} & set(labels_of("b"))
    before, after = (open_recording(name) for name in "ab")
    gain = after.fields["fhadv:attack"]["gain"]
    assert "fhadv:clipped_values" not in after.fields
    assert after.bursts[0].power == pytest.approx(gain**2)
    added = decibels(after.read() / gain - before.read(), np.ones(before.count))
    assert added == pytest.approx(after.fields["fhadv:attack"]["psr_db"], abs=0.5)


def test_an_attack_that_fits_its_integers_keeps_its_level():
    fhadv("generate", "a", "--class", 0, "--snr", 10, "--seconds", 0.02, "--datatype", "ci16_le")
    fhadv("attack", "a", "b", "--out-datatype", "ci16_le")
    assert open_recording("b").fields["fhadv:attack"]["gain"] == 1
    assert not {0, None} & set(labels_of("b"))


def test_attack_keeps_rate_length_and_foreign_metadata():
    fhadv(
        "generate", "a", "--class", 1, "--snr", 10, "--rate", 4e6, "--origin", -1.6e6, "--datatype", "ci16_le", *SHORT
    )
    fields = {"core:datatype": "ci16_le", "core:sample_rate": 4e6, "core:offset": 50, "core:sha512": "0" * 128}
    note = {"core:sample_start": 60, "core:sample_count": 5, "core:label": "mine", "lab:seat": 4}
    capture = {"core:sample_start": 50, "core:frequency": 9e8, "core:datetime": 17}
    write_pair("x", Path("a.sigmf-data").read_bytes(), fields | {"core:author": "Lab"}, [capture], [note])
    assert "input power" in fhadv("attack", "x", "y", "--origin", -1.6e6, "--psr", -12)
    before, after, metadata = open_recording("x"), open_recording("y"), valid_metadata("y")
    assert (after.count, after.sample_rate, metadata["annotations"]) == (before.count, 4e6, [note])
    assert (metadata["global"]["core:author"], metadata["captures"][0]["core:frequency"]) == ("Lab", 9e8)
    assert "core:sha512" not in metadata["global"]
    assert metadata["global"]["fhadv:attack"]["kind"] == "digital"
    assert decibels(after.read() - before.read(), before.read()) <= -12
    assert set(labels_of("y", "--origin", -1.6e6)) <= {0, 2, 3}


def test_truth_and_predictions_keep_separate_keys():
    write_pair("x", signal(2, 2 * WINDOW)[0])
    fhadv("label", "x", "--class", 1)
    assert "0 right, 2 wrong" in fhadv("classify", "x", "--annotate")
    assert "--force" in refusal("classify", "x", "--annotate")
    assert "--force" in refusal("label", "x", "--class", 2)
    fhadv("classify", "x", "--annotate", "--force")
    fhadv("label", "x", "--class", "1000 hop/s, 0-1.6 MHz", "--force")
    annotations = valid_metadata("x")["annotations"]
    assert [entry["fhadv:class"] for entry in annotations if "fhadv:class" in entry] == [2]
    verdicts = [entry for entry in annotations if "fhadv:class" not in entry]
    assert [(v["fhadv:predicted_class"], v["core:freq_upper_edge"]) for v in verdicts] == [(2, 1.6e6)] * 2
    assert verdicts[0]["core:label"].startswith("predicted: 1000 hop/s")


def test_a_raw_file_gets_metadata_beside_it():
    signal(2, WINDOW)[0].tofile("raw.cf32")
    fhadv("label", "raw.cf32", "--class", 2, "--rate", 12.8e6, "--datatype", "cf32_le")
    assert "1 right" in fhadv("classify", "raw.cf32")
    assert valid_metadata("raw.cf32")["global"]["core:dataset"] == "raw.cf32"


@pytest.mark.parametrize(
    "table",
    [
        "file,class,start,count\na,1,0,5\na.sigmf-meta,2,5,\n",
        '\ufeffMy labels\r\n\r\nClass; File ;Start;Count\r\n1;"a";0;5.0\r\n;;;\r\n2;a;5;\r\n',
    ],
)
def test_labels_from_a_table(table):
    write_pair("a", np.zeros(9, np.complex64))
    Path("labels.csv").write_text(table)
    fhadv("label", "--csv", "labels.csv")
    assert [(b.start, b.count, b.label) for b in open_recording("a").bursts] == [(0, 5, 1), (5, 4, 2)]


@pytest.mark.parametrize(
    ("row", "cause"), [("b,1,1.000", "row 3"), ("b,1,99", "has 9 samples"), ("c,1,0", "no recording")]
)
def test_one_bad_row_changes_no_file(row, cause):
    for name in "ab":
        write_pair(name, np.zeros(9, np.complex64))
    Path("labels.csv").write_text(f"file,class,start\na,0,0\n{row}\n")
    assert cause in refusal("label", "--csv", "labels.csv")
    assert not open_recording("a").bursts


def test_a_full_disk_leaves_a_pair_that_holds_what_was_written():
    code = """
        import resource, signal
        from gr_fhadv.cli import main
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (9_000_003, 9_000_003))
        main()
    """
    status, _, errors = finish(start_python(code, "generate", "x", "--class", 0, "--seconds", 1))
    assert (status, errors.count("\n")) == (1, 1)
    assert "keeps the first 1125000 samples" in errors
    assert [entry["core:sample_count"] for entry in valid_metadata("x")["annotations"]] == [691_200, 433_800]
    assert np.array_equal(open_recording("x").read(), signal(0, 1_125_000, seed=0)[0])


def test_kill_9_leaves_a_pair_that_holds_what_was_written():
    code = """
        from gnuradio import blocks, gr
        from gr_fhadv import blocks as fhadv
        flowgraph = gr.top_block()
        flowgraph.connect(fhadv.fh_source(0), blocks.throttle(8, 5e6), fhadv.sigmf_sink("x"))
        flowgraph.run()
    """
    process = start_python(code)
    wait_until(lambda: Path("x.sigmf-data").exists() and Path("x.sigmf-data").stat().st_size > 30e6)
    process.kill()
    finish(process)
    recording = open_recording("x")
    assert len(valid_metadata("x")["annotations"]) >= 3
    assert np.array_equal(recording.read(), signal(0, recording.count, seed=0)[0])


def test_a_hundred_thousand_annotations():
    with RecordingWriter("x", 1e6) as writer:
        for start in range(0, 100_000, 100):
            for offset in range(100):
                writer.annotate({"core:sample_start": start + offset, "core:sample_count": 1, "fhadv:class": 1})
            writer.write(np.zeros(100, np.complex64))
    assert fhadv_json("info", "x")[0]["bursts_by_class"] == {"1": 100_000}


def test_the_example_recordings_open_whole():
    clean, attacked = (ROOT / "recordings" / name for name in ("clean", "attacked"))
    assert set(labels_of(clean)) == {0}
    assert labels_of(attacked).count(0) <= 1
    assert [packet["payload"] for packet in fhadv_json("receive", attacked)] == [b"hello".hex()]
    assert json.dumps(valid_metadata(attacked)["annotations"]) == json.dumps(valid_metadata(clean)["annotations"])
