import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from helpers import ROOT, finish, labels_of, start_python, valid_metadata


def test_demo_from_a_wheel(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall("site")
    code = """
        import os
        from gr_fhadv.cli import main
        from gr_fhadv.runtime.flowgraphs import FLOWGRAPHS
        assert FLOWGRAPHS.is_relative_to(os.getcwd())
        main()
    """
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    status, output, errors = finish(start_python(code, "demo", "--out", "out", env=environment), 270)
    assert status == 0, errors
    summary = json.loads(Path("out/summary.json").read_text())
    clean, noise, _, digital, digital_on_air, over_air, clean_room, attacked_room = summary["conditions"]
    assert all(row["samples_sent"] == row["samples_received"] > 0 for row in summary["conditions"])
    assert all(row["ber"] == 0 for row in summary["conditions"] if row["channel"] != "room")
    assert all(row["bursts_received"] == row["bursts_sent"] for row in (clean_room, attacked_room))
    assert clean_room["wrong"] <= 0.02 < attacked_room["wrong"]
    assert min(summary["accuracy_clean"], clean["accuracy"], noise["accuracy"]) >= 0.98
    assert min(digital["wrong"], over_air["wrong"]) >= 0.9
    assert digital_on_air["wrong"] < 0.5
    assert summary["accuracy_attacked"] == over_air["accuracy"]
    assert digital["psr_db"] < -15 < over_air["psr_db"] <= -10
    assert "noise is added before the attacker" in output
    assert Path("out/demo.png").read_bytes().startswith(b"\x89PNG")
    for name in ("clean", "attacked"):
        noted = [a["fhadv:predicted_class"] for a in valid_metadata(f"out/{name}")["annotations"] if "fhadv:model" in a]
        assert noted == labels_of(f"out/{name}")


def test_start_up_does_not_load_torch():
    code = """
        import sys, gr_fhadv, gr_fhadv.blocks
        from gr_fhadv.cli import command
        for text in ("--help", "generate x --class 0 --seconds 0.06", "info x", "receive x"):
            command(text.split(), standalone_mode=False)
        assert "torch" not in sys.modules and "gnuradio" not in sys.modules
    """
    assert finish(start_python(code))[::2] == (0, "")


def test_without_gnu_radio_offline_commands_work_and_others_say_how_to_get_it():
    code = """
        import sys
        sys.modules["gnuradio"] = sys.modules["pmt"] = None  # makes importing them fail
        from click.testing import CliRunner
        from gr_fhadv.cli import command
        def run(text):
            return CliRunner().invoke(command, text.split())
        for text in ("generate x --class 0 --seconds 0.01 --snr 9", "attack x y --method fgsm", "classify y"):
            assert run(text).exit_code == 0, text
        for text in ("demo", "grc", "run transmitter"):
            assert "apt-get install gnuradio" in run(text).output, text
    """
    assert finish(start_python(code))[::2] == (0, "")
