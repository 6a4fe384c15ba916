"""The commands from start to exit, on one window and on a usual and a tenfold input, with peak memory."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.common import SEED, row


def run(folder: str, arguments: str) -> tuple[float, str]:
    began = time.perf_counter()
    command = [sys.executable, "-m", "gr_fhadv", *arguments.split()]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        sys.exit(f"fhadv {arguments} failed")
    return seconds, f"{seconds:.2f} s, {usage.ru_maxrss >> 10} MB"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        row("fhadv --help", f"{min(run(folder, '--help')[0] for _ in range(3)):.2f} s")
        row("", "one window", "then 6 s and 60 s of signal, as ci8")
        figures: dict[str, list[str]] = {}
        again = f"--seed {SEED} --force"
        for seconds in (0.00512, 6, 60):
            jobs = {
                "generate --snr": f"generate x --class all --snr 10 --seconds {seconds} --datatype ci8 {again}",
                "info": "info x",
                "classify --json": "classify x --json",
                "attack --method generator": "attack x y --method generator --out-datatype ci8 --force",
                "receive": "receive x",
            }
            for name, arguments in jobs.items():
                figures.setdefault(name, []).append(
                    "-" if name == "receive" and seconds < 1 else run(folder, arguments)[1]
                )
        for name, (small, *large) in figures.items():
            row(f"fhadv {name}", small, " | ".join(large))
