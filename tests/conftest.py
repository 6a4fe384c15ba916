import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["QT_QPA_PLATFORM"] = "offscreen"

import gnuradio.gr  # noqa: F401  (without GNU Radio the run fails here; it is never skipped)
import pytest
from hypothesis import HealthCheck, settings

import gr_fhadv

settings.register_profile(
    "quick", max_examples=8, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def compact():
    return gr_fhadv.load_model("compact")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: "demo_from_a_wheel" not in item.name)  # the longest test starts first
