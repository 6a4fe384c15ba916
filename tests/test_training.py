import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import fhadv, fhadv_json, labels_of, refusal

import gr_fhadv
from gr_fhadv.datasets import capture_data, generated_data
from gr_fhadv.distributed import Team
from gr_fhadv.recording import open_recordings
from gr_fhadv.runtime.processes import reserved_ports
from gr_fhadv.training import Recipe, train_classifier
from gr_fhadv.training.classifier import new_model
from gr_fhadv.training.loop import Trainer

SMALL_PLAN = """
sample_rate = 1e6
symbol_rate = 12500
channels = 16
[[classes]]
name = "=low <b>"
hop_rate = 625
band = [-4e5, 0]
[[classes]]
hop_rate = 625
band = [0, 4e5]
"""
QUICK = ("--epochs", 2, "--epoch-windows", 320, "--batch", 16)
TINY = ("--epoch-windows", 4, "--batch", 4)
WATCHED_RUN = """
import atexit, os, pathlib
from gr_fhadv.cli import main

@atexit.register
def list_threads():
    names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
    pathlib.Path("threads" + os.environ["RANK"]).write_text("".join(names))

main()
"""


@pytest.fixture
def plan():
    Path("plan.toml").write_text(SMALL_PLAN)
    return gr_fhadv.HopPlan.load("plan.toml")


def two_ranks(*arguments, program=("-m", "gr_fhadv")):
    with reserved_ports(1) as (port,):
        launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
        command = [*launcher, "--master-addr", "127.0.0.1", "--master-port", port, *program, *arguments]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_users_plan_works_from_training_on_two_ranks_to_attack_and_report(plan):
    assert two_ranks("train", "own.safetensors", "--plan", "plan.toml", *QUICK).count("Wrote") == 1
    assert gr_fhadv.load_model("own.safetensors").plan == plan
    assert not Path("own.safetensors.checkpoint").exists()
    fhadv("generate", "x", "--plan", "plan.toml", "--class", 1, "--snr", 10, "--bursts", 2)
    assert set(labels_of("x", "--model", "own.safetensors")) == {1}
    fhadv("train", "g.safetensors", "--generator", "--model", "own.safetensors", "--epochs", 1, "--epoch-windows", 8)
    fhadv("attack", "x", "y", "--model", "own.safetensors", "--method", "generator", "--generator", "g.safetensors")
    assert [packet["crc_ok"] for packet in fhadv_json("receive", "y")] == [True, True]
    assert fhadv_json("info", "y")[0]["attack"]["method"] == "generator"
    fhadv(
        "evaluate",
        "--model",
        "own.safetensors",
        "--over-air",
        "--method",
        "none",
        "--snr",
        10,
        "--bursts",
        1,
        "--out",
        "e",
    )
    assert "=low &lt;b&gt;" in Path("e/report.html").read_text()
    assert "is the input" in refusal("train", "own.safetensors", "--from", "own.safetensors", "--force")


def test_no_thread_of_the_process_group_outlives_a_training_run(plan):
    Path("watched.py").write_text(WATCHED_RUN)
    two_ranks("train", "m.safetensors", "--plan", "plan.toml", "--epochs", 1, *TINY, program=["watched.py"])
    for rank in (0, 1):
        threads = Path(f"threads{rank}").read_text()
        assert threads.strip()  # the main thread at least, whose name differs between releases of torch
        assert "gloo" not in threads


def test_evaluation_on_two_ranks_gives_the_figures_of_one():
    arguments = ["evaluate", "--method", "pgd,fgsm", "--snr", "-10,0", "--windows", 1]
    two_ranks(*arguments, "--out", "two")
    fhadv(*arguments, "--out", "one")
    one, two = (json.loads(Path(name, "results.json").read_text())["rows"] for name in ("one", "two"))
    assert [row | {"atc_seconds": 0} for row in one] == [row | {"atc_seconds": 0} for row in two]


def test_a_resumed_run_equals_an_unbroken_one(plan):
    data, recipe = generated_data(plan, validation=8), Recipe(epochs=3, epoch_windows=16, batch=8)

    def crash(done, total, remark):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_classifier(new_model("compact", plan), data, recipe, checkpoint=Path("c"), progress=crash)
    steps = []
    resumed = train_classifier(
        new_model("compact", plan), data, recipe, checkpoint=Path("c"), progress=lambda *p: steps.append(p[0])
    )
    assert steps == [5, 6]
    assert resumed.fingerprint() == train_classifier(new_model("compact", plan), data, recipe).fingerprint()
    with pytest.raises(gr_fhadv.FhadvError, match="other settings"):
        train_classifier(new_model("compact", plan), data, Recipe(rate=0.1), checkpoint=Path("c"))


def test_the_papers_schedule_halves_after_five_evaluations_and_stops_early():
    module, rates = torch.nn.Linear(1, 1), []
    trainer = Trainer(module, Recipe(epoch_windows=2, batch=2), Team(), None, {})

    def validate(indices):
        rates.append(trainer._optimiser.param_groups[0]["lr"])
        return 1.0, 0.5

    assert trainer.run(lambda indices: module(torch.ones(1)).sum(), validate, 1)["epoch"] == 1
    assert rates == [0.001] * 6 + [0.0005] * 5 + [0.00025] * 2


@pytest.mark.parametrize(("files", "bursts", "how"), [(2, 1, "by recording"), (1, 3, "by burst"), (1, 1, "in time")])
def test_captures_split_so_that_nothing_leaks(files, bursts, how, plan):
    for label in (0, 1):
        for seed in range(files):
            fhadv(
                "generate",
                f"c/{label}-{seed}",
                "--plan",
                "plan.toml",
                "--class",
                label,
                "--bursts",
                bursts,
                "--snr",
                9,
                "--seed",
                seed,
            )
    data = capture_data(open_recordings("c") + open_recordings("c/0-0"), new_model("compact", plan))
    train, held = ([part[index] for index in range(len(part))] for part in (data.train, data.validation))
    assert how in data.description
    assert {window.label for window in train} == {window.label for window in held} == {0, 1}
    assert not {window.iq.numpy().tobytes() for window in train} & {window.iq.numpy().tobytes() for window in held}


def test_adversarial_fine_tuning_on_captures(compact):
    fhadv("generate", "x", "--class", "all", "--snr", 9)
    fhadv(
        "train",
        "tuned.safetensors",
        "x",
        "--from",
        "compact",
        "--adversarial",
        "--epochs",
        1,
        "--epoch-windows",
        8,
        "--batch",
        8,
    )
    tuned = gr_fhadv.load_model("tuned.safetensors")
    assert tuned.fingerprint() != compact.fingerprint()
    assert (tuned.info["adversarial"], "windows of captures" in tuned.info["data"]) == (True, True)
