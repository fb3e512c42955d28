PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
FOLDERS := rt_core policies firmware bridge tools
DEBIAN := gcc gcc-avr avr-libc avrdude libsimavr-dev libelf-dev arduino-core-avr \
	pulseaudio pulseaudio-utils libportaudio2 libasound2-plugins
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: install demo test lint peers pin firmware system-packages

install: .venv/installed

demo: install
	$(BIN)/nudgelab demo

# The kernels are compiled first, both ways at once, so that the test workers do not each compile them.
test: lint system-packages
	NUMBA_BOUNDSCHECK=1 $(BIN)/python tests/compile_kernels.py & $(BIN)/python tests/compile_kernels.py && wait $$!
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 tests/rt_core tests/policies
	$(BIN)/pytest -n 2

# mypy cannot follow the mapping of folders to nudgelab.*, so it is shown links.
lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/links/nudgelab
	$(foreach folder,$(FOLDERS),ln -sfn ../../../$(folder) build/links/nudgelab/$(folder);)
	$(BIN)/mypy

peers: install system-packages
	$(PIP) --editable '.[peers]'
	command -v cyclictest || { $(AS_ROOT) apt-get update && $(AS_ROOT) apt-get install --yes rt-tests; }

firmware: install system-packages
	$(BIN)/python -m nudgelab.firmware.build

system-packages:
	dpkg --status $(DEBIAN) >/dev/null 2>&1 || \
		{ $(AS_ROOT) apt-get update && $(AS_ROOT) apt-get install --yes --no-install-recommends $(DEBIAN); }

pin: .venv/dev-installed
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/dev-installed: .venv/installed
	$(PIP) --editable '.[dev]'
	touch $@
