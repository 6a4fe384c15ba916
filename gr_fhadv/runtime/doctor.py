"""Checks of the install, each with its fix."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

from gr_fhadv.blocks.support.radio.drivers import DRIVERS
from gr_fhadv.errors import plain
from gr_fhadv.runtime.companion import blocks_registered, find_companion, user_block_folder
from gr_fhadv.runtime.flowgraphs import BLOCK_FILES, shipped_names


class Finding(NamedTuple):
    """`state` is "ok", "note" (something optional is missing) or "fault"."""

    subject: str
    state: str
    text: str


def _ask(code: str) -> tuple[bool, str]:
    """In a process of its own, since a broken library may crash rather than raise."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    text = done.stderr if done.returncode else done.stdout
    return done.returncode == 0, (text.strip().splitlines() or [f"status {done.returncode}"])[-1]


def _gnuradio() -> Finding:
    works, answer = _ask("from gnuradio import gr, blocks, zeromq, channels; print(gr.version())")
    if works:
        recent = tuple(map(int, answer.lstrip("v").split(".")[:2])) >= (3, 10)
        return Finding("GNU Radio", "ok" if recent else "fault", answer + ("" if recent else "; install 3.10 or later"))
    if "No module named 'gnuradio'" not in answer:
        fix = "it may have been built for another NumPy: try `pip install 'numpy<2'` in this environment"
    elif shutil.which("gnuradio-config-info"):
        fix = "it is installed, but not for this Python: use a venv with --system-site-packages, as `make setup` does"
    else:
        fix = "install it with `sudo apt-get install gnuradio` or from conda-forge, then run `make setup`"
    return Finding("GNU Radio", "fault", f"{answer}; {fix}")


def examine_radios() -> Iterator[Finding]:
    if not _ask("from gnuradio import soapy")[0]:
        yield Finding("Radios", "note", "gr-soapy is missing; conda-forge has it as gnuradio-soapy")
        return
    # A conda environment's own tool comes first: another would list another SoapySDR's drivers.
    if not (tool := shutil.which("SoapySDRUtil", path=f"{sys.base_prefix}/bin") or shutil.which("SoapySDRUtil")):
        yield Finding("Radios", "note", "to list them and their drivers: `sudo apt-get install soapysdr-tools`")
        return
    information = subprocess.run([tool, "--info"], capture_output=True, text=True).stdout
    installed = re.findall(r"\w+", information.partition("Available factories...")[2].partition("\n")[0])
    for name, driver in DRIVERS.items():
        state, text = ("ok", "is installed") if name in installed else ("note", f"is missing: {driver.source}")
        yield Finding(driver.radio, state, f"driver={name} {text}")
    listing = subprocess.run([tool, "--find"], capture_output=True, text=True).stdout
    devices = [dict(re.findall(r"^  (\w+) = (.*)$", part, re.MULTILINE)) for part in listing.split("Found device")[1:]]
    for device in devices:
        address = ",".join(f"{key}={device[key]}" for key in ("driver", "serial") if device.get(key))
        yield Finding("Radios", "ok", plain(f"--device {address}  {device.get('label', '')}").strip())
    if not devices:
        yield Finding("Radios", "note", "none found; plug one in, and check that its driver is installed")


def examine() -> Iterator[Finding]:
    works, answer = _ask("import numpy, scipy.fft; print(numpy.__version__)")
    yield Finding("NumPy", "ok" if works else "fault", answer + ("" if works else "; run `make setup` again"))
    works, answer = _ask(
        "import torch, gr_fhadv; gr_fhadv.load_model()(torch.zeros(1, 65536, dtype=torch.complex64)).detach().numpy();"
        "print(f'{torch.__version__}, {torch.cuda.device_count()} CUDA devices')"
    )
    yield Finding("torch", "ok" if works else "fault", answer + ("" if works else "; run `make setup` again"))
    yield (gnuradio := _gnuradio())
    if not shipped_names() or not any(BLOCK_FILES.glob("*.block.yml")):
        yield Finding("Block path", "fault", f"no block files in {BLOCK_FILES}; install gr-fhadv again")
    elif gnuradio.state == "ok":
        if not find_companion():
            yield Finding("Block path", "note", "Companion is missing; conda-forge has it as gnuradio-grc")
        elif not _ask("import gi; gi.require_version('Gtk', '3.0')")[0]:
            yield Finding("Block path", "note", "Companion needs GTK: `sudo apt-get install gir1.2-gtk-3.0`")
        elif blocks_registered():
            yield Finding("Block path", "ok", f"registered in {user_block_folder()}")
        else:
            yield Finding(
                "Block path", "note", "`fhadv grc` finds the blocks; `fhadv grc --install` registers them for good"
            )
    if gnuradio.state == "ok":
        yield from examine_radios()
