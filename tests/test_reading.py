import io
import json
import os
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import WINDOW, fhadv, fhadv_json, in_chunks, labels_of, refusal, signal, write_pair

from gr_fhadv import open_recording
from gr_fhadv.recording.containers import MAX_METADATA_BYTES
from gr_fhadv.waveform.convert import Converter

SAMPLES = np.array([0.5 - 0.25j, -1 + 0j, 0.125 + 0.75j, 0.25j], np.complex64)
PARTS = SAMPLES.view(np.float32).astype(np.float64)


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("number", ["f32", "f64", "i32", "i16", "i8", "u32", "u16", "u8"])
def test_every_complex_datatype(number, order):
    bits = int(number[1:])
    stored = PARTS if number[0] == "f" else (PARTS + (number[0] == "u")) * 2 ** (bits - 1)
    data = stored.astype(f"{'<>'[order == 'be']}{number[0]}{bits // 8}")
    write_pair("x", data, {"core:datatype": f"c{number}" + f"_{order}" * (bits > 8)})
    recording = open_recording("x")
    assert np.array_equal(recording.read(), SAMPLES)
    assert recording.datatype.encode(SAMPLES)[0].tobytes() == data.tobytes()


@pytest.mark.parametrize("ending", ["", ".sigmf-meta", ".sigmf-data"])
def test_names_with_dots_and_spaces(ending):
    write_pair("my run.2.4GHz", SAMPLES)
    assert np.array_equal(open_recording(f"my run.2.4GHz{ending}").read(), SAMPLES)


def test_headers_trailer_offset_channel_and_dataset():
    frames = np.stack([SAMPLES * 0, SAMPLES], 1)
    fields = {"core:num_channels": 2, "core:offset": 1000, "core:trailing_bytes": 17, "core:dataset": "raw file.bin"}
    captures = [
        {"core:sample_start": 1000, "core:header_bytes": 3},
        {"core:sample_start": 1003, "core:header_bytes": 5},
    ]
    write_pair("x", b"", fields, captures, [{"core:sample_start": 1001, "core:sample_count": 2, "fhadv:class": 3}])
    Path("raw file.bin").write_bytes(b"abc" + frames[:3].tobytes() + b"defgh" + frames[3:].tobytes() + bytes(17))
    recording = open_recording("x", channel=1)
    assert np.array_equal(recording.read(), SAMPLES)
    assert np.array_equal(recording.read(2, 9), SAMPLES[2:])
    assert [(burst.start, burst.count) for burst in recording.bursts] == [(1, 2)]
    assert len(recording.stretches) == 1
    assert "--channel" in refusal("classify", "x")


def pack(name, *files):
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in files:
                archive.write(file, f"inner/{file}")
    else:
        with tarfile.open(name, "w:" + name.partition(".sigmf")[2][1:]) as archive:
            for file in files:
                archive.add(file, f"inner/{file}")


@pytest.mark.parametrize("name", ["a.sigmf", "a.sigmf.gz", "a.sigmf.xz", "a.sigmf.zip"])
def test_archives(name):
    write_pair("one", SAMPLES)
    write_pair("two", -SAMPLES)
    pack(name, "one.sigmf-data", "one.sigmf-meta")
    assert np.array_equal(open_recording(name).read(), SAMPLES)
    pack(name, *sorted(Path().glob("*.sigmf-*")))
    assert "(one, two); choose one with --select" in refusal("classify", name)
    assert np.array_equal(open_recording(name, select="two").read(1), -SAMPLES[1:])
    assert [facts["name"] for facts in fhadv_json("info", name)] == ["one", "two"]
    Path(name).write_bytes(Path(name).read_bytes()[:100])
    assert "damaged" in refusal("info", name)


@pytest.mark.parametrize("name", ["all.sigmf-collection", "all.sigmf-meta"])
def test_collections(name):
    write_pair("one", SAMPLES)
    write_pair("two", -SAMPLES)
    Path(name).write_text(json.dumps({"collection": {"core:streams": [{"name": "one"}, ["two.sigmf-data", "hash"]]}}))
    assert np.array_equal(open_recording(name, select="two").read(), -SAMPLES)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_harmless_breaches_are_read(encoding):
    write_pair("x", SAMPLES.tobytes() + b"cut")
    metadata = {
        "global": {"core:datatype": "CF32_LE", "core:sample_rate": "2e6", "odd": {"nested": 1}},
        "captures": [{"core:datetime": 4042322160}],
        "annotations": [{"core:sample_start": 3.0}, {"core:sample_start": "1", "core:label": 7}],
    }
    Path("x.sigmf-meta").write_text(json.dumps(metadata), encoding)
    recording = open_recording("x")
    assert (recording.sample_rate, [entry["core:sample_start"] for entry in recording.annotations]) == (2e6, [1, 3])
    assert np.array_equal(recording.read(), SAMPLES)


@pytest.mark.parametrize(
    ("fields", "data", "cause"),
    [
        ({"core:sample_rate": None}, SAMPLES, "--rate"),
        ({"core:sample_rate": "fast"}, SAMPLES, "core:sample_rate is 'fast'"),
        ({"core:datatype": "ri16_le"}, SAMPLES, "real-valued"),
        ({"core:datatype": "ci16"}, SAMPLES, "byte order"),
        ({"core:dataset": "absent.bin"}, SAMPLES, "metadata only"),
        ({"core:dataset": "../secret"}, SAMPLES, "leaves the recording's folder"),
        ({"core:dataset": "/etc/hostname"}, SAMPLES, "leaves the recording's folder"),
        ({"core:extensions": [{"name": "fhadv", "version": "2.0.0"}]}, SAMPLES, "upgrade"),
        ({"core:sample_rate": 4e6}, SAMPLES, "--origin -1.6e+06"),
        ({"core:sample_rate": 1e6}, SAMPLES, "too slow"),
        ({}, b"", "is empty"),
        ({}, SAMPLES, "shorter than"),
    ],
)
def test_what_is_unusable_gets_one_line(fields, data, cause):
    write_pair("x", data, fields)
    for arguments in (["classify", "x"], ["receive", "x"], ["attack", "x", "out"]):
        assert cause in refusal(*arguments)
    assert not list(Path().glob("out*"))


def test_links_cannot_reach_outside(tmp_path_factory):
    secret = tmp_path_factory.mktemp("elsewhere") / "secret"
    secret.write_bytes(SAMPLES.tobytes())
    write_pair("x", b"", {"core:dataset": "link"})
    Path("link").symlink_to(secret)
    assert "outside" in refusal("info", "x")
    pack("a.sigmf", "x.sigmf-meta", "link")
    assert "metadata only" in refusal("info", "a.sigmf")


def test_oversized_or_broken_metadata_is_refused():
    write_pair("x", SAMPLES)
    os.truncate("x.sigmf-meta", MAX_METADATA_BYTES + 1)
    assert "256 MB limit" in refusal("info", "x")
    Path("x.sigmf-meta").write_text("[" * 100_000)
    assert "not valid JSON" in refusal("info", "x")
    huge = tarfile.TarInfo("a/a.sigmf-data")
    huge.size = 1 << 40
    Path("bomb.sigmf").write_bytes(huge.tobuf() + io.BytesIO(bytes(1024)).read())
    assert "would unpack" in refusal("info", "bomb.sigmf")


@pytest.mark.parametrize(("rate", "origin"), [(4e6, -1.6e6), (20e6, 0), (12.8e6, -3e6)])
def test_other_rates_and_tunings_give_the_same_verdicts(rate, origin):
    fhadv("generate", "native", "--class", "all", "--bursts", 2, "--snr", 5)
    fhadv(
        "generate",
        "ours",
        "--class",
        "all",
        "--bursts",
        2,
        "--snr",
        5,
        "--rate",
        rate,
        "--origin",
        origin,
        "--datatype",
        "ci16_le",
    )
    in_chunks(Converter(12.8e6, rate, origin), open_recording("native").read()).tofile("raw.cf32")
    foreign = ["raw.cf32", "--rate", rate, "--datatype", "cf32_le", "--origin", origin]
    wanted = labels_of("native")
    assert wanted[:10] + wanted[11:] == [0] * 10 + [1] * 10
    for arguments in (["ours"], foreign):
        verdicts = fhadv_json("classify", *arguments)
        assert [v["label"] for v in verdicts if v is not verdicts[10]] == wanted[:10] + wanted[11:]
        assert verdicts[3]["sample_start"] == 3 * verdicts[3]["sample_count"] == round(3 * WINDOW * rate / 12.8e6)
        assert [packet["crc_ok"] for packet in fhadv_json("receive", *arguments)] == [True, True]
    assert "--datatype" in refusal("classify", "raw.cf32")


@pytest.mark.parametrize(
    "second",
    [{"core:frequency": 2e9}, {"core:global_index": 999_999}, {"core:datetime": "2024-01-01T00:00:09.000000Z"}],
)
def test_no_window_spans_a_retune_or_a_gap(second):
    first = {"core:sample_start": 0, "core:frequency": 1e9, "core:datetime": "2024-01-01T00:00:00Z"}
    samples = np.concatenate([signal(0, 100_000)[0], signal(3, 140_000)[0]])
    write_pair("x", samples, captures=[first, {"core:sample_start": 100_000, "core:frequency": 1e9, **second}])
    verdicts = fhadv_json("classify", "x")
    assert [(v["sample_start"], v["label"]) for v in verdicts] == [(0, 0), (100_000, 3), (165_536, 3)]


def test_a_huge_capture_is_read_in_constant_memory():
    write_pair("x", b"")
    os.truncate("x.sigmf-data", 10 << 30)
    tracemalloc.start()
    recording = open_recording("x")
    assert sum(map(len, recording.chunks(recording.count - (1 << 24)))) == 1 << 24
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (recording.count, peak < 20e6) == (10 << 27, True)
