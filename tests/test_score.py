"""`score` on captures with losses, gaps and loops. tests/test_radios.py has those made through a radio."""

import json
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import FRESH, PLAN, fhadv, fhadv_json, refusal, valid_metadata, write_pair
from hypothesis import given, settings
from hypothesis import strategies as st

import gr_fhadv
from gr_fhadv.evaluation.placement import AT_GAP, LOST, RECEIVED, Placement, Record
from gr_fhadv.recording.reader import Stretch
from gr_fhadv.waveform.convert import Converter
from gr_fhadv.waveform.stream import Burst, whole

BURST = 216_000  # samples at 4 MS/s


def tens(least, most):
    """Multiples of ten, so that nothing lies within the slack of an edge."""
    return st.integers(least // 10, most // 10).map(lambda number: 10 * number)


@settings(max_examples=200)
@given(
    tens(0, 4990),
    st.lists(st.tuples(tens(10, 4000), tens(30, 2500), st.sampled_from(["counted", "told", "untold"]))),
    st.sets(st.integers(0, 60)),
)
def test_every_burst_is_accounted_for_and_none_is_misplaced(first, gaps, faded):
    """A loop of five bursts is heard from `first` on, with these (samples before, samples lost, kind) of gaps."""
    record = Record([Burst(1000 * n, 900, 0, sequence=n, nonce=0) for n in range(5)], 5000)
    times, starts, lost, now = [], {0: {}}, 0, first
    for before, size, kind in [(6000, 0, "untold"), *gaps, (3000, 0, "untold")]:
        times += range(now, now + before)
        now, lost = now + before + size, lost + size * (kind == "counted")
        if kind != "untold":
            starts[len(times)] = {"core:global_index": len(times) + lost}
    place = {time: position for position, time in enumerate(times)}
    within = [n for n in range(now // 1000 + 1) if first <= 1000 * n and 1000 * n + 900 <= now]
    intact = {n for n in within if place.get(1000 * n + 899, -1) - place.get(1000 * n, -9999) == 899}
    # Every other burst may fade, so that no whole lap goes missing unseen.
    heard = sorted(intact - {n for n in faded if n % 2 and within[1] < n < within[-2]})
    if any(later - earlier > 5 for earlier, later in pairwise(heard)):
        return
    packets = [SimpleNamespace(sample_start=place[1000 * n], sequence=n % 5, nonce=0, crc_ok=True) for n in heard]
    stretches = [
        SimpleNamespace(stretch=Stretch(start, stop, starts[start]), classes=(0,))
        for start, stop in zip(starts, [*list(starts)[1:], len(times)], strict=True)
    ]
    placed = Placement(record, stretches, packets, 5).placed
    assert [each.burst.sequence for each in placed] == [n % 5 for n in within]
    kinds = {kind for _, _, kind in gaps}
    for n, each in zip(within, placed, strict=True):
        assert (each.fate == RECEIVED) == (n in heard)
        if not {"told", "untold"} <= kinds:  # an untold gap can hide behind one of unknown size
            assert each.fate == AT_GAP or (n in intact and each.burst.start == place[1000 * n])
        if kinds <= {"counted"} and n in intact:
            assert each.fate in (RECEIVED, LOST)


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    """A record of four bursts, one of each class, and its samples at 4 MS/s with the bands centred."""
    sent = tmp_path_factory.mktemp("link") / "sent"
    fhadv("generate", sent, "--class", "all", "--bursts", 4, "--seed", FRESH)
    return sent, whole(Converter(PLAN.sample_rate, 4e6, -1.6e6), gr_fhadv.open_recording(sent).read())


def scored(sent, samples, *options, rate=4e6, origin=-1.6e6):
    noise = np.random.default_rng(1).standard_normal(2 * len(samples), np.float32).view(np.complex64)
    write_pair("rx", samples + 0.1 * noise, {"core:sample_rate": rate})
    (row,) = fhadv_json("score", "rx", "--sent", sent, "--origin", origin, *options)
    return row


def fates(row):
    assert row["bursts"] == row["bursts_received"] + row["bursts_lost"] + row["bursts_not_scorable"]
    return row["bursts_received"], row["bursts_lost"], row["bursts_not_scorable"]


def test_a_loop_is_followed_across_its_seam_and_only_while_it_plays(link):
    sent, samples = link
    silence = np.zeros(2 * BURST, np.complex64)
    capture = np.concatenate([silence, samples[: 3 * BURST], silence, samples[BURST : 3 * BURST], silence])
    row = scored(sent, capture)
    assert (fates(row), row["untold_gaps"], row["wrong"]) == ((5, 2, 0), 0, 0)


def amended(sent, fields=None, annotations=()):
    metadata = valid_metadata(sent)
    metadata["global"] |= fields or {}
    metadata["annotations"] += annotations
    Path("amended.sigmf-meta").write_text(json.dumps(metadata))
    Path("amended.sigmf-data").unlink(missing_ok=True)
    Path("amended.sigmf-data").symlink_to(f"{sent}.sigmf-data")
    return "amended"


def test_bursts_that_a_transmitter_did_not_air_in_time_are_not_lost(link):
    sent, samples = link
    capture = np.concatenate([samples[: 2 * BURST], np.zeros(2 * BURST, np.complex64)])
    assert fates(scored(sent, capture)) == (2, 2, 0)
    assert fates(scored(amended(sent, {"fhadv:drained": False}), capture)) == (2, 0, 0)
    underrun = {"core:sample_start": 1_400_000, "core:label": "underrun", "fhadv:missing_seconds": 0.04}
    assert fates(scored(amended(sent, annotations=[underrun]), capture)) == (2, 0, 2)


def test_an_underrun_costs_only_the_burst_that_it_splits(link):
    sent, samples = link
    row = scored(sent, np.insert(samples, BURST + 150_000, np.zeros(50_000)))
    assert (fates(row), row["untold_gaps"], row["crc_failed"], row["ber"]) == ((3, 0, 1), 1, 0, 0)
    text = fhadv("score", "rx", "--sent", sent, "--origin", -1.6e6)
    assert "spacing shows 1 more" in text
    assert "Foreign" in text


def test_the_adversary_gets_no_help_with_the_carrier_offset(link, monkeypatch):
    from gr_fhadv.evaluation import score

    sent, samples = link
    classify, offsets = score.classify_recording, []
    monkeypatch.setattr(
        score, "classify_recording", lambda *given, offset_hz: offsets.append(offset_hz) or classify(*given)
    )
    shifted = whole(Converter(4e6, 4e6, 60e3), samples[:BURST])
    rows = [scored(sent, shifted), scored(sent, shifted, "--correct-offset")]
    assert offsets == [0, pytest.approx(60e3, abs=100)]
    assert [row["offset_hz"] for row in rows] == [offsets[1]] * 2


def test_a_capture_of_one_band_is_scored_for_its_classes(link):
    sent, samples = link
    row = scored(sent, whole(Converter(4e6, 2.4e6, -0.8e6), samples), rate=2.4e6, origin=-2.4e6)
    assert (fates(row), row["bursts_out_of_band"], row["wrong"]) == ((2, 0, 2), 2, 0)
    assert [row["confusion_by_burst"][label][label] for label in range(4)] == [0, 1, 0, 1]
    assert row["snr_db"] == pytest.approx(10 * np.log10(2.4 / 12.8 / 0.02), abs=0.7)


def test_a_plan_that_is_not_the_models_is_refused(link):
    with open("plan.toml", "w") as file:
        file.writelines(f"[[classes]]\nhop_rate = {rate}\nband = [0, 1.6e6]\n" for rate in (500, 1000))
    assert "different hop plans" in refusal("score", link[0], "--sent", link[0], "--plan", "plan.toml")
