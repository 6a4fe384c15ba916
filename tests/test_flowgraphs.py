import inspect
import json
import os
import signal as signals
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml
from gnuradio import gr, zeromq
from helpers import ROOT, fhadv, finish, refusal, start_python, vector_source, wait_until

from gr_fhadv import blocks, open_recording
from gr_fhadv.runtime.flowgraphs import BLOCK_FILES, FLOWGRAPHS, compile_flowgraphs, shipped_names
from gr_fhadv.runtime.processes import FlowgraphProcess, reserved_ports, wait_for

COMMAND = "from gr_fhadv.cli import main; main()"


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    return {script.stem: script for script in compile_flowgraphs(shipped_names(), tmp_path_factory.mktemp("grcc"))}


def run_script(script, *arguments, python=sys.executable):
    return subprocess.run([python, script, *map(str, arguments)], capture_output=True, text=True, timeout=90)


@pytest.mark.parametrize("name", [name for name in dir(blocks) if inspect.isclass(getattr(blocks, name))])
def test_block_files_match_the_code(name):
    described, block = yaml.safe_load((BLOCK_FILES / f"fhadv_{name}.block.yml").read_text()), getattr(blocks, name)
    inspect.signature(block).bind(**{each["id"]: None for each in described["parameters"] if each["id"] != "gui_hint"})
    assert all(hasattr(block, call.partition("(")[0]) for call in described["templates"].get("callbacks", []))
    assert described["asserts"]
    assert len(described["documentation"]) > 100


def test_replay_and_record_make_a_true_copy(scripts):
    fhadv("generate", "x", "--class", 1, "--seconds", 0.06, "--rate", 4e6, "--origin", -1.6e6, "--frequency", 9e8)
    with (
        reserved_ports(1) as (port,),
        FlowgraphProcess(scripts["replay"], [{"path": "x", "address": port}]) as replay,
        FlowgraphProcess(scripts["record"], [{"source": port, "path": "y"}]) as record,
    ):
        wait_for([replay, record])
    original, copy = open_recording("x"), open_recording("y")
    assert np.array_equal(copy.read(), original.read())
    assert (copy.sample_rate, copy.captures, copy.bursts) == (4e6, original.captures, original.bursts)


@pytest.mark.parametrize("name", ["sdr_transmit", "sdr_play", "sdr_receive"])
def test_radio_flowgraphs_do_nothing_by_default(name, scripts):
    done = run_script(scripts[name], *(["--path", ROOT / "recordings" / "clean"] if name == "sdr_play" else []))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "until you name a device" in done.stderr
    assert not list(Path().iterdir())


def test_the_dashboard_runs_and_its_controls_act(scripts):
    code = """
        import runpy, sys, time
        from PyQt5 import Qt
        application = Qt.QApplication([])
        flowgraph = runpy.run_path(sys.argv[1])["dashboard"]()
        flowgraph.start()

        def shows(label, outcome):
            while True:
                application.processEvents()
                time.sleep(0.05)
                moment = flowgraph.view.watch.moment()
                if (label, outcome) in [verdict[2:] for verdict in moment.verdicts] and moment.packets:
                    return moment

        assert shows(2, "wrong").share_wrong > 0.5
        flowgraph.set_attack_on(False)
        flowgraph.set_signal_class(3)
        flowgraph.set_snr_db(0)
        flowgraph.set_psr_db(-20)
        assert {packet.outcome for packet in shows(3, "right").packets} == {"delivered"}
        flowgraph._view_win.redraw()
        assert flowgraph._view_win.pixmap().width() >= 1000
        flowgraph.stop()
        flowgraph.wait()
        print("followed", flush=True)
    """
    assert "followed" in finish(start_python(code, scripts["dashboard"]))[1]


def test_registered_blocks_work_from_gnu_radios_own_python(tmp_path):
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("GRC_", "XDG_"))}
    environment["HOME"] = str(tmp_path)
    assert finish(start_python(COMMAND, "grc", "--install", env=environment))[0] == 0
    outside = sys._base_executable
    compiler = "import sys; from gnuradio.grc.compiler import main; sys.exit(main())"
    subprocess.run([outside, "-c", compiler, "-o", ".", FLOWGRAPHS / "transmitter.grc"], env=environment, check=True)
    done = run_script("transmitter.py", "--address", "", "--seconds", 0.01, "--record", "x", python=outside)
    assert (done.returncode, open_recording("x").count) == (0, 128_000)
    status, output, _ = finish(start_python(COMMAND, "doctor", env=environment))
    assert (status, "fault" in output) == (0, False)


@pytest.mark.parametrize("number", [signals.SIGINT, signals.SIGTERM, signals.SIGKILL])
def test_a_stopped_demo_leaves_no_process_and_no_logs(number):
    Path("temporary").mkdir()
    code = f"import signal; signal.signal(2, signal.default_int_handler); {COMMAND}"
    demo = start_python(code, "demo", env=os.environ | {"TMPDIR": str(Path("temporary").resolve())})
    wait_until(lambda: len(psutil.Process(demo.pid).children()) == 4)
    children = psutil.Process(demo.pid).children()
    demo.send_signal(number)
    status, _, errors = finish(demo)

    def gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(gone, children)), 20)
    assert (status != 0, "Traceback" in errors) == (True, False)
    assert not list(Path("temporary").glob("fhadv*"))


def test_run_compiles_and_passes_parameters():
    arguments = ["run", "transmitter", "--address", "", "--seconds", 0.01, "--signal-class", 3, "--record", "x"]
    assert finish(start_python(COMMAND, *arguments))[::2] == (0, "")
    assert json.loads(Path("x.sigmf-meta").read_text())["annotations"][0]["fhadv:class"] == 3


def test_run_names_a_bad_parameter_and_fails_if_samples_were_lost():
    assert "--snr-db abc" in refusal("run", "transmitter", "--address", "", "--snr-db", "abc")
    with reserved_ports(1) as (port,):
        stamps = [(0, "fhadv_position", 0), (50, "fhadv_position", 57), (99, "fhadv_end", True)]
        sender = gr.top_block()
        sender.connect(vector_source(np.ones(100), stamps), zeromq.push_sink(8, 1, f"tcp://127.0.0.1:{port}", 50, True))
        sender.start()
        status, _, errors = finish(start_python(COMMAND, "run", "record", "--source", port))
    assert (status, "7 samples lost" in errors, open_recording("capture").count) == (1, True, 100)


def test_two_demos_run_at_once():
    demos = [start_python(COMMAND, "demo", "--bursts", 1) for _ in range(2)]
    assert [finish(demo, 250)[0] for demo in demos] == [0, 0]
    summaries = [json.loads(Path(name, "summary.json").read_text()) for name in ("fhadv-demo", "fhadv-demo-2")]
    assert [summary["samples_received"] for summary in summaries] == [summaries[0]["samples_sent"]] * 2
