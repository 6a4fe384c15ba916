VENV ?= .venv
BIN := $(VENV)/bin
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
CONDA_ENV ?= $(CURDIR)/.venv-conda-base
# Later builds of qwt use Qt 6, and crash beside GNU Radio's Qt 5.
CONDA_PACKAGES := python=3.11 gnuradio-core gnuradio-zeromq gnuradio-grc gnuradio-qtgui gnuradio-soapy gnuradio-uhd \
	pytorch-cpu "qwt=6.3.0=*_0" "numpy>=2" scipy pyzmq pip cxx-compiler

.PHONY: setup demo test lint pytest test-oldest test-conda bench soak wheel api recordings

setup: $(VENV)/.ready

$(VENV)/.ready: pyproject.toml constraints.txt scripts/setup.sh
	@bash scripts/setup.sh $(VENV)
	@touch $@

demo: setup
	$(BIN)/fhadv demo

test: lint pytest

lint: setup
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy

pytest: setup
	@bash scripts/test-tools.sh
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

# The lowest release of each dependency that pyproject.toml admits. That torch is a download of several GB.
test-oldest:
	OLDEST=1 $(MAKE) pytest VENV=.venv-oldest

test-conda:
	@test -n "$(CONDA)" || { echo "test-conda needs micromamba, mamba or conda"; exit 1; }
	test -d "$(CONDA_ENV)" || $(CONDA) create -y -q -p "$(CONDA_ENV)" --override-channels -c conda-forge $(CONDA_PACKAGES)
	$(CONDA) run -p "$(CONDA_ENV)" $(MAKE) pytest VENV=.venv-conda PYTHON="$(CONDA_ENV)/bin/python"

# torchattacks pins packages that only its image attacks need.
bench: setup
	$(BIN)/python -m pip install --quiet --constraint $(VENV)/constraints.txt --editable '.[bench]'
	$(BIN)/python -m pip install --quiet --no-deps torchattacks
	$(BIN)/python -m benchmarks $(ROWS)

soak: setup
	$(BIN)/python -m benchmarks.soak

wheel: setup
	$(BIN)/python -m hatchling build --target wheel

api: setup
	$(BIN)/python scripts/api_page.py > docs/api.md

recordings: setup
	PATH="$(abspath $(BIN)):$$PATH" sh recordings/remake.sh
