"""Builds soft_radio.cpp, a SoapySDR device made of software, and puts it behind the real gr-soapy."""

import fcntl
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

SOURCE = Path(__file__).with_suffix(".cpp")


@pytest.fixture(scope="module", autouse=True)
def soft_radio(tmp_path_factory):
    """One build serves all of xdist's workers. SoapySDR's own root is hidden, and with it the real drivers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "soapy"
    folder.mkdir(exist_ok=True)
    module, prefix = folder / "libsoftSupport.so", sys.base_prefix
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not module.exists():
            command = [os.environ.get("CXX", "c++"), "-std=c++17", "-O2", "-shared", "-fPIC", SOURCE, "-o", module]
            libraries = [f"-I{prefix}/include", f"-L{prefix}/lib", "-lSoapySDR"]
            built = subprocess.run([*command, *libraries], capture_output=True, text=True)
            assert built.returncode == 0, f"the tests need g++ and libsoapysdr-dev:\n{built.stderr}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOAPY_SDR_PLUGIN_PATH", str(folder))
        patch.setenv("SOAPY_SDR_ROOT", str(folder))
        yield


def device(like, **options):
    """A device string; see soft_radio.cpp for the options. Its settings go to settings.json."""
    options = {"log": "settings.json", **options}
    # SoapySDR hands out an open device again for the same string, so name the test's own folder.
    files = {key: Path(options[key]).resolve() for key in ("air", "log") if key in options}
    return ",".join(f"{key}={value}" for key, value in {"driver": "soft", "like": like, **options, **files}.items())


def settings():
    """How the device was set when its stream last began."""
    return json.loads(Path("settings.json").read_text())


def aired(path="air"):
    """The samples that left a transmitter, and its rate and centre frequency."""
    rate, centre = np.fromfile(path, np.float64, 2)
    return np.fromfile(path, np.complex64, offset=16), rate, centre
