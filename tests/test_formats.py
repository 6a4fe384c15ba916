"""Captures as other programs save them."""

import gzip
import hashlib
import json
import pickle
import struct
import tarfile
import zlib
from datetime import datetime, timedelta
from pathlib import Path

import h5py
import numpy as np
import pmt
import pytest
import scipy.io
import sigmf
import soundfile
from gnuradio import blocks, gr
from helpers import (
    WINDOW,
    fhadv,
    fhadv_json,
    invoke,
    labels_of,
    refusal,
    signal,
    stream_through,
    valid_metadata,
    vector_source,
    write_pair,
)

from gr_fhadv import blocks as fhadv_blocks
from gr_fhadv import open_recording
from gr_fhadv.errors import FhadvError
from gr_fhadv.recording import open_recordings
from gr_fhadv.recording.datatypes import Datatype

PAIRS = np.random.default_rng(1).normal(0, 0.1, (5000, 2)).astype(np.float32)
SAMPLES = PAIRS.view(np.complex64).ravel()
SHORTS = np.rint(PAIRS * 32768).astype("<i2")


def chunk(name, content, size=None):
    return name + struct.pack("<I", len(content) if size is None else size) + content + bytes(len(content) % 2)


def write_wav(name, before=b"", after=b"", size=None):
    form = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, 2_000_000, 8_000_000, 4, 16))
    body = b"WAVE" + form + before + chunk(b"data", SHORTS.tobytes(), size) + after
    Path(name).write_bytes(chunk(b"RIFF", body, size))


def stretches_of(name, **reading):
    return [stretch.start for stretch in open_recording(name, **reading).stretches]


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_wav_gives_what_libsndfile_reads_before_and_after_labelling(container, subtype):
    soundfile.write("x.wav", PAIRS, 2_400_000, subtype, format=container)
    wanted = soundfile.read("x.wav", dtype="float32")[0].view(np.complex64).ravel()
    for _ in range(2):
        recording = open_recording("x.wav")
        assert recording.sample_rate == 2.4e6
        assert np.array_equal(recording.read(), wanted)
        assert np.array_equal(recording.read(77, 5), wanted[77:82])
        fhadv("label", "x.wav", "--class", 1, "--force")
    assert [burst.count for burst in recording.bursts] == [5000]


def test_the_metadata_beside_a_wav_file_serves_other_tools():
    write_wav("x.wav")
    fhadv("label", "x.wav", "--class", 1)
    assert valid_metadata("x.wav")["captures"][0]["core:frequency"] == 0
    assert np.allclose(sigmf.fromfile("x.wav.sigmf-meta").read_samples(), SAMPLES, atol=3e-5)


SPECTRAVUE = chunk(b"auxi", bytes(32) + struct.pack("<II", 433_920_000, 2_000_000) + bytes(124))
CONSOLE = chunk(b"auxi", '<?xml version="1.0"?><Definition RadioCenterFreq="7100000"/>'.encode("utf-16-le"))


@pytest.mark.parametrize(
    ("name", "layout", "frequency"),
    [
        ("baseband_915000000Hz_12-30-05_01-02-2024.wav", {}, 915e6),
        ("SDRSharp_20240201_123005Z_137650kHz_IQ.wav", {}, 137.65e6),
        ("SDRuno_20240201_123005Z_433900kHz.wav", {"before": SPECTRAVUE}, 433.92e6),
        ("above 4 GHz, 5800MHz.WAV", {"before": chunk(b"odd ", b"x")}, None),
        ("x_5800MHz.wav", {"before": SPECTRAVUE}, 5.8e9),
        ("console.wav", {"after": CONSOLE + chunk(b"LIST", b"INFO")}, 7.1e6),
        ("killed.wav", {"size": 0}, None),
        ("killed after an update.wav", {"size": 4000}, None),
        ("piped.wav", {"size": 0xFFFFFFFF}, None),
        ("no suffix", {}, None),
    ],
)
def test_wav_as_recorders_leave_it(name, layout, frequency):
    write_wav(name, **layout)
    assert np.allclose(open_recording(name).read(), SAMPLES, atol=3e-5)
    assert fhadv_json("info", name)[0]["frequency"] == frequency


def test_a_wav_file_past_4_gb_is_read_to_its_end():
    write_wav("x.wav")
    with Path("x.wav").open("r+b") as file:
        file.seek(44 + (1 << 32))
        file.write(SHORTS.tobytes() + chunk(b"LIST", b"INFO"))
    recording = open_recording("x.wav")
    assert np.allclose(recording.read(1 << 30), SAMPLES, atol=3e-5)


def test_wav_that_is_not_one_iq_stream():
    soundfile.write("mono.wav", PAIRS[:, 0], 48000)
    assert "needs two" in refusal("info", "mono.wav")
    soundfile.write("phone.wav", PAIRS, 8000, "ULAW")
    assert "compressed audio" in refusal("info", "phone.wav")
    soundfile.write("duo.wav", np.hstack([-PAIRS, PAIRS]), 48000, "FLOAT")
    assert np.array_equal(open_recording("duo.wav", channel=1).read(), SAMPLES)
    assert "header says cf32_le" in refusal("info", "duo.wav", "--datatype", "cs16")
    Path("cut.wav").write_bytes(Path("duo.wav").read_bytes()[:30])
    assert "damaged" in refusal("info", "cut.wav")
    write_pair("mono.wav", SAMPLES)
    assert "rename one" in refusal("info", "mono.wav")
    write_pair("x", Path("duo.wav").read_bytes())
    assert "header (WAV)" in refusal("info", "x")


@pytest.mark.parametrize(
    "array",
    [
        SAMPLES,
        SAMPLES.astype(">c16"),
        SAMPLES[None],
        PAIRS,
        PAIRS.T,
        PAIRS.T.copy(),
        np.asfortranarray(PAIRS, np.float64),
        SHORTS,
        SHORTS.T.copy(),
    ],
)
def test_npy(array):
    np.save("x.npy", array)
    recording = open_recording("x.npy", rate=1e6)
    assert np.allclose(recording.read(), SAMPLES, atol=3e-5)
    assert np.allclose(recording.read(4990, 99), SAMPLES[4990:], atol=3e-5)
    assert "--rate" in refusal("info", "x.npy")


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (SAMPLES.reshape(50, 100), "set of windows"),
        (PAIRS.ravel(), "real-valued"),
        (np.array([{}, 1]), "Python objects"),
        (np.arange(8), "int64"),
    ],
)
def test_npy_that_is_no_capture(array, cause):
    np.save("x.npy", array)
    assert cause in refusal("info", "x.npy", "--rate", 1e6)


def record_file_meta(name, source, detached, item_bytes=8, kind=blocks.GR_FILE_FLOAT, relative_rate=1):
    sink = blocks.file_meta_sink(item_bytes, name, 1e6, relative_rate, kind, True, 700, pmt.make_dict(), detached)
    flowgraph = gr.top_block()
    flowgraph.connect(source, sink)
    flowgraph.run()
    sink.close()


@pytest.mark.parametrize("detached", [False, True])
def test_file_meta_with_a_retune_an_overflow_and_other_tags(detached):
    def time(fraction):
        return pmt.make_tuple(pmt.from_uint64(1_700_000_000), pmt.from_double(fraction))

    tags = [(0, "rx_time", time(0.25)), (0, "rx_freq", 9e8), (1000, "note", "hello"), (2000, "rx_freq", 8e8)]
    record_file_meta("x.dat", vector_source(SAMPLES, [*tags, (4000, "rx_time", time(0.5))]), detached)
    for name in ("x.dat.hdr" if detached else "x.dat", "x.dat"):
        recording = open_recording(name)
        assert np.array_equal(recording.read(), SAMPLES)
        assert [(each.start, each.frequency) for each in recording.stretches] == [(0, 9e8), (2000, 8e8), (4000, 8e8)]
        assert (recording.sample_rate, recording.captures[0]["core:datetime"]) == (1e6, "2023-11-14T22:13:20.250000Z")
        fhadv("label", name, "--class", 0, "--force")
    assert [entry["core:freq_upper_edge"] for entry in valid_metadata("x.dat")["annotations"]] == [9.005e8, 8.005e8]


def test_file_meta_of_integers_with_a_relative_rate_and_killed():
    source = blocks.vector_source_s(SHORTS.ravel().tolist(), False, 2)
    record_file_meta("x.dat", source, False, 4, blocks.GR_FILE_SHORT, relative_rate=0.25)
    content = Path("x.dat").read_bytes()
    size = content.rindex(b"\x05bytes\x0b") + 7
    Path("killed.dat").write_bytes(content[:size] + bytes(8) + content[size + 8 :])
    for name in ("x.dat", "killed.dat"):
        recording = open_recording(name)
        assert np.allclose(recording.read(), SAMPLES, atol=3e-5)
        assert (recording.sample_rate, len(recording.stretches)) == (250e3, 1)
    Path("x.dat").write_bytes(content[:100])
    assert "damaged" in refusal("info", "x.dat")


@pytest.mark.parametrize(
    ("name", "datatype", "rate", "frequency"),
    [
        ("gqrx_20240201_123005_433920000_1800000_fc.raw", "cf32_le", 1.8e6, 433.92e6),
        ("g001_433.92M_250k.cu8", "cu8", 250e3, 433.92e6),
        ("2024-02-01_12-30-05_6000000SPS_1701300000Hz.cs16", "ci16_le", 6e6, 1701.3e6),
        ("door 2.4Msps 915MHz.cs8", "ci8", 2.4e6, 915e6),
        ("RTL-SDR-433_92MHz-2_4MSps.complex16u", "cu8", None, None),
        ("x.cfile", "cf32_le", None, None),
        ("X.SC16", "ci16_le", None, None),
    ],
)
def test_raw_files_by_name(name, datatype, rate, frequency):
    Datatype.parse(datatype).encode(SAMPLES)[0].tofile(name)
    if rate is None:
        assert "give --rate" in refusal("info", name)
    facts = fhadv_json("info", name, *(() if rate else ("--rate", 5)))[0]
    assert (facts["datatype"], facts["sample_rate"], facts["frequency"]) == (datatype, rate or 5, frequency)
    assert np.allclose(open_recording(name, rate=1).read(), SAMPLES, atol=0.006)


def test_datatype_aliases():
    names = [Datatype.parse(alias).name for alias in ("cs8", "CS16", "sc16", "fc32", "complex64", "cu8")]
    assert names == ["ci8", "ci16_le", "ci16_le", "cf32_le", "cf32_le", "cu8"]


def test_other_containers_are_refused_by_name_even_with_a_datatype():
    with h5py.File("a.bin", "w") as file:
        file["iq"] = SAMPLES
    scipy.io.savemat("b.bin", {"iq": SAMPLES})
    np.savez("c.npz", iq=SAMPLES)
    header = struct.pack("<IQQII", 2_000_000, 433_920_000, 1_700_000_000, 16, 0)
    Path("d.bin").write_bytes(header + struct.pack("<I", zlib.crc32(header)) + SHORTS.tobytes())
    Path("e.cf32").write_bytes(gzip.compress(SAMPLES.tobytes()))
    Path("f.bin").write_bytes(pickle.dumps(SAMPLES))
    soundfile.write("g.bin", PAIRS, 48000, format="FLAC")
    for file, format in zip(
        sorted(Path().iterdir()), ["HDF5", "MATLAB", ".npz", ".sdriq", "gzip", "pickle", "FLAC"], strict=True
    ):
        assert format in refusal("classify", file, "--rate", 12.8e6, "--datatype", "cs16")


SIGNALS = {"noisy": signal(1, 20_000, snr_db=10)[0] / 4, "clean": signal(2, 20_000)[0] / 4, "weak": SAMPLES / 50}


@pytest.mark.parametrize("kind", SIGNALS)
@pytest.mark.parametrize(
    ("true", "stated"),
    [("cf32_le", other) for other in ("cf64_le", "cf32_be", "ci16_le", "cu8", "ci32_le")]
    + [(other, "cf32_le") for other in ("cf64_le", "ci16_le", "cu8", "ci32_le")],
)
def test_values_that_cannot_be_the_stated_datatype(kind, true, stated, caplog):
    write_pair("x", Datatype.parse(true).encode(SIGNALS[kind])[0], {"core:datatype": stated})
    with pytest.raises(FhadvError, match=f"not {stated}.*--datatype"):
        open_recording("x")
    assert open_recording("x", datatype=true).count == len(SIGNALS[kind])
    assert not caplog.text


@pytest.mark.parametrize(("true", "stated"), [("ci8", "cu8"), ("cu8", "ci8"), ("ci16_le", "ci16_be")])
def test_integers_of_the_other_sign_or_order_get_a_warning(true, stated, caplog):
    write_pair("x", Datatype.parse(true).encode(SAMPLES)[0], {"core:datatype": stated})
    open_recording("x")
    assert f"really {true}" in caplog.text


def test_odd_but_true_samples_pass(caplog):
    bits = np.sign(PAIRS).view(np.complex64).ravel()
    tone = np.exp(0.01j * np.arange(5000))
    for samples in (SAMPLES * 0, bits / 2, bits * 0.99, tone * 0.5, tone * 0.99, SAMPLES.real, SAMPLES + 0.5 + 0.5j):
        for name in ("cf32_le", "cf32_be", "cf64_le", "ci32_le", "ci16_le", "ci16_be", "ci8", "cu8"):
            write_pair("x", Datatype.parse(name).encode(samples)[0], {"core:datatype": name})
            assert open_recording("x").count == 5000
    assert not caplog.text
    write_pair("x", SAMPLES * np.float32(1e17))
    assert "e+16, are not cf32_le" in refusal("classify", "x")


def test_swapped_i_and_q_in_commands_and_the_block():
    samples = signal(2, WINDOW)[0]
    soundfile.write("x.wav", np.stack([samples.imag, samples.real], 1), 12_800_000, "FLOAT")
    assert np.array_equal(stream_through(fhadv_blocks.sigmf_source("x.wav", swap_iq=True))[0], samples)
    assert labels_of("x.wav", "--swap-iq", "--annotate") == [2]
    verdict = valid_metadata("x.wav")["annotations"][0]
    assert (verdict["core:freq_lower_edge"], verdict["core:freq_upper_edge"]) == (-1.6e6, 0)  # as viewers show it
    fhadv("attack", "x.wav", "y", "--swap-iq", "--method", "noise", "--psr", -30)
    assert np.allclose(open_recording("y").read(), samples, atol=0.3)


@pytest.mark.parametrize(
    ("stamp", "smallest_gap"),
    [
        (lambda moment: moment.isoformat(timespec="seconds"), 2.1),
        (lambda moment: moment.isoformat(timespec="milliseconds") + "Z", 0.0021),
        (lambda moment: moment.isoformat(timespec="milliseconds") + "000000Z", 0.0021),
        (lambda moment: moment.isoformat() + "Z", 5e-6),
    ],
)
def test_timestamps_mark_a_gap_only_beyond_their_precision(stamp, smallest_gap):
    for gap, wanted in ((0, [0]), (smallest_gap, [0, 150_000])):
        starts = range(0, 300_000, 30_000)
        seconds = [start / 12.8e6 + gap * (start >= 150_000) for start in starts]
        moments = [datetime(2024, 2, 1) + timedelta(seconds=each) for each in seconds]
        captures = [{"core:sample_start": s, "core:datetime": stamp(m)} for s, m in zip(starts, moments, strict=True)]
        write_pair("x", bytes(600_000), {"core:datatype": "ci8"}, captures)
        assert stretches_of("x") == wanted


@pytest.mark.parametrize(
    "text",
    [
        '{"global": {"core:datatype": "cf32_le",}',
        "[]",
        "",
        '{"global": 5}',
        '{"global": {}, "annotations": [{"core:sample_start": -1}]}',
    ],
)
def test_rate_and_datatype_rescue_malformed_metadata(text, caplog):
    write_pair("x", SAMPLES)
    Path("x.sigmf-meta").write_text(text)
    assert "give --rate and --datatype" in refusal("info", "x.sigmf-data")
    assert np.array_equal(open_recording("x.sigmf-data", 1e6, "fc32").read(), SAMPLES)
    assert "Reading it without" in caplog.text
    assert "mended" in refusal("label", "x", "--class", 0, "--rate", 1e6, "--datatype", "fc32")
    assert Path("x.sigmf-meta").read_text() == text


def test_misnamed_metadata_and_a_misplaced_frequency():
    write_pair("x", SAMPLES, {"core:frequency": "9e8", "core:sample_rate": "fast"})
    Path("x.sigmf-meta").rename("x.sigmf-data.sigmf-meta")
    for name in ("x", "x.sigmf-data", "x.sigmf-data.sigmf-meta"):
        assert fhadv_json("info", name, "--rate", 1e6)[0]["frequency"] == 9e8
    write_pair("y", SAMPLES, {"core:num_channels": 1e12})
    assert "limit is 4096" in refusal("classify", "y")


def pack(name, *bases):
    with tarfile.open(name, "w:gz", compresslevel=0) as archive:
        for file in (file for base in bases for file in sorted(Path().glob(f"{base}.sigmf-*"))):
            archive.add(file, file.name)


def test_info_goes_on_past_a_bad_file_in_a_folder():
    Path("f").mkdir()
    for base in ("f/a", "f/b", "f/c", "packed"):
        write_pair(base, SAMPLES)
    pack("f/p.sigmf.gz", "packed", "f/a")
    Path("f/._a.sigmf-meta").write_bytes(b"\0\5\x16\7")
    assert [recording.name for recording in open_recordings("f")] == ["a", "b", "c", "packed"]
    Path("f/b.sigmf-meta").write_text("{")
    write_wav("f/w.wav")
    result = invoke("info", "f", "--json")
    lines = result.output.splitlines()
    assert [json.loads(line)["name"] for line in lines if line[0] == "{"] == ["a", "c", "packed", "w.wav"]
    assert (result.exit_code, [line[:9] for line in lines if line[0] != "{"]) == (1, ["Error: b:"])


def test_damage_is_found_by_gzip_always_and_by_sha512_on_request():
    write_pair("x", SAMPLES, {"core:sha512": hashlib.sha512(SAMPLES.tobytes()).hexdigest()})
    pack("a.sigmf.gz", "x")
    assert [fhadv_json("info", name, "--verify")[0]["sha512"] for name in ("x", "a.sigmf.gz")] == ["matches"] * 2
    for name in ("x.sigmf-data", "a.sigmf.gz"):
        content = bytearray(Path(name).read_bytes())
        content[20_000] ^= 1
        Path(name).write_bytes(content)
    assert "damaged" in refusal("classify", "a.sigmf.gz")
    assert "does not match its core:sha512" in refusal("info", "x", "--verify")


def test_an_archive_of_many_recordings_is_unpacked_once(monkeypatch):
    for number in range(20):
        write_pair(f"r{number}", SAMPLES)
    pack("a.sigmf.gz", "r*")
    opened, original = [], tarfile.open
    monkeypatch.setattr(tarfile, "open", lambda path: opened.append(path) or original(path))
    assert (len(fhadv_json("info", "a.sigmf.gz")), len(opened)) == (20, 1)


def test_the_block_marks_every_break_and_lap_and_plays_again():
    later = [{"core:global_index": 1300}, {"fhadv:break": True}, {"core:frequency": 8e8}, {"core:frequency": 8e8}]
    captures = [{"core:sample_start": 1000 * n, "core:frequency": 9e8} | each for n, each in enumerate([{}, *later])]
    write_pair("x", SAMPLES, captures=captures)
    tags = stream_through(fhadv_blocks.sigmf_source("x", repeat=True), blocks.head(8, 5500))[1]
    assert [(at, gap["lost"]) for at, key, gap in tags if key == "fhadv_gap"] == [(1000, 300), (2000, 0), (5000, 0)]
    source = fhadv_blocks.sigmf_source("x")
    for _ in range(2):
        assert np.array_equal(stream_through(source)[0], SAMPLES)
