"""The radio flowgraphs and the procedures of docs/over-the-air.md, through a device made of software."""

import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, fhadv, fhadv_json, finish, wait_until
from soft_radio import device, settings, soft_radio  # noqa: F401

from gr_fhadv import FhadvError, open_recording, runtime
from gr_fhadv.runtime import doctor
from gr_fhadv.runtime.flowgraphs import compile_flowgraphs, flowgraph_class

PAGE = (ROOT / "docs" / "over-the-air.md").read_text()


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    names = ["sdr_play", "sdr_transmit", "sdr_receive", "usrp_transmit", "usrp_receive"]
    return {script.stem: script for script in compile_flowgraphs(names, tmp_path_factory.mktemp("grcc"))}


def from_page(start):
    """The words after `start`, of the page's first command that begins so."""
    return shlex.split(re.search(rf"^fhadv {start}(.*)", PAGE, re.MULTILINE)[1])


def with_soft_radio(words, **options):
    return [device(word.removeprefix("driver="), air="air", **options) if "driver=" in word else word for word in words]


def start(script, *arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, script, *arguments], **pipes)


def test_the_first_experiment(scripts):
    fhadv("generate", *from_page("generate"))
    fhadv("attack", *from_page("attack"))
    player = start(scripts["sdr_play"], *with_soft_radio(from_page("run sdr_play"), keeps=11e6))
    try:
        wait_until(lambda: Path("air").exists() or player.poll() is not None, 200)
        player.send_signal(signal.SIGINT)
    finally:
        status, _, errors = finish(player)
    assert status == 0, errors
    # The capture begins within the fourth burst, crosses the loop's seam, and loses a piece without a word.
    hearing = with_soft_radio(from_page("run sdr_receive"), skip=1_500_000, offset=48e3, overflow=1.1e6, lost=131_072)
    shorter = ["--seconds", "0.95", "--publish", "", "--packets", "packets"]
    status, _, errors = finish(start(scripts["sdr_receive"], *hearing, *shorter), 200)
    assert status == 0 or "slower than real time" in errors, errors
    rows = {row["condition"]: row for row in fhadv_json("score", *from_page("score"))}
    totals = [sum(row[f"bursts_{fate}"] for row in rows.values()) for fate in ("received", "lost", "not_scorable")]
    assert (totals, rows["clean"]["untold_gaps"]) == ([15, 0, 2], 1)
    assert rows["clean"]["wrong"] == 0
    assert rows["attacked"]["wrong"] > 0.5
    assert all(row["ber"] == row["clipped"] == 0 for row in rows.values())
    assert rows["clean"]["offset_hz"] == pytest.approx(48e3, abs=200)
    assert "slower than real time" in errors or '"crc_ok": true' in Path("packets").read_text()


def test_the_live_experiment_on_one_band(scripts):
    sending = {"device": device("hackrf", air="air"), "seconds": 0.22, "record": "sent"}
    runtime.run(flowgraph_class(scripts["sdr_transmit"])(frequency=915e6, **sending))
    hearing = {"device": device("rtlsdr", air="air"), "seconds": 0.45, "band": 1, "publish": "", "log": "verdicts"}
    runtime.run(flowgraph_class(scripts["sdr_receive"])(frequency=915e6, **hearing))
    rows = fhadv_json("score", "capture", "--sent", "sent")
    assert [sum(row[key] for row in rows) for key in ("bursts", "bursts_received", "bursts_out_of_band")] == [4, 2, 2]
    sent = open_recording("sent")
    assert (sent.fields["fhadv:attack"]["method"], sent.bursts[0].pattern) == ("prepared", 0)
    assert json.loads(Path("verdicts").read_text().splitlines()[0])["reason"] == "no signal"


def test_a_recording_is_played_by_its_own_plan(scripts):
    Path("plan.toml").write_text("".join(f"[[classes]]\nhop_rate = {n}\nband = [-6e6, -4e6]\n" for n in (500, 1000)))
    fhadv("generate", "own", "--plan", "plan.toml", "--class", 0, "--bursts", 1)
    flowgraph_class(scripts["sdr_play"])(path="own", device=device("uhd"), frequency=915e6)
    assert settings()["frequency"] == pytest.approx(910e6, abs=5)


@pytest.mark.parametrize("name", ["usrp_transmit", "usrp_receive"])
def test_usrp_flowgraphs_refuse_before_they_look_for_a_usrp(name, scripts):
    source = scripts[name].read_text()
    assert source.index("self.stage = ") < source.index("uhd.usrp_s")
    assert "fhadv.radio_centre(frequency, sample_rate, plan" in source
    for named in ({}, {"frequency": 2.42e9}):
        with pytest.raises(FhadvError, match="until you name a device"):
            flowgraph_class(scripts[name])(**named)


def test_doctor_lists_radios_and_says_where_drivers_come_from():
    findings = {finding.subject: finding for finding in doctor.examine_radios()}
    assert findings["Radios"][1:] == ("ok", "--device driver=soft  Soft radio")
    assert "conda-forge" in findings["Pluto"].text
    for name, driver in doctor.DRIVERS.items():
        assert driver.package in findings[driver.radio].text
        assert re.search(f"{driver.radio} . `driver={name}` . `{driver.package}`", PAGE)
