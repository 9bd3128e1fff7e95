# Each target sets up what it needs. Only Python 3.11 or later and make must be there.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PEERS_INSTALL := .venv-peers/bin/python -m pip install --quiet
FLOOR_TESTS := src --ignore=src/offbeat/learned --ignore=src/offbeat/spark tests/test_kernel_cache.py \
	tests/series/test_file_forms.py tests/series/test_times.py
FLOOR_TOOLS := hypothesis pandas==2.2.0 pytest xlsxwriter

.PHONY: demo test lint docs floors bench sweep train live-demo

demo: .venv/has-base
	$(BIN)/offbeat demo

# One file stays on one worker, so that its servers start once. The two workers already fill two cores.
test: .venv/has-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile -ra $(ARGS)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Read the result with: python3 -m http.server --bind 127.0.0.1 --directory build/site
# ruff lays out the signatures, and is looked for on the PATH.
docs: .venv/has-docs
	$(BIN)/python docs/gather.py
	PATH="$(CURDIR)/$(BIN):$$PATH" zensical build --clean --strict

# The oldest versions have wheels only for the oldest Python. Their kernels get a cache of their own.
floors: export NUMBA_CACHE_DIR := $(CURDIR)/.venv-floors/kernels
floors: .venv-floors/has-floors
	.venv-floors/bin/offbeat demo --report .venv-floors/demo.html
	.venv-floors/bin/python -m pytest -q $(FLOOR_TESTS) $(ARGS)

bench: .venv/has-dev .venv-peers/has-peers
	$(BIN)/python benchmarks/run.py $(ARGS)

sweep: .venv/has-dev
	$(BIN)/python benchmarks/sweep.py $(ARGS)

train: .venv/has-dev
	$(BIN)/python -m training $(ARGS)

live-demo: .venv/has-watch
	@bash .ci/install prometheus prometheus-alertmanager
	$(BIN)/python deploy/demo/run.py $(ARGS)

.venv/pyvenv.cfg .venv-floors/pyvenv.cfg .venv-peers/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("offbeat needs Python 3.11 or later: set PYTHON.")'
	$(PYTHON) -m venv $(@D)

.venv/has-base: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) .
	@touch $@

.venv/has-dev .venv/has-docs .venv/has-watch: .venv/has-%: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) '.[$*]'
	@touch $@ .venv/has-base

.venv-floors/has-floors: pyproject.toml | .venv-floors/pyvenv.cfg
	sed -n '/^dependencies/,/^]/p; /^watch/p' pyproject.toml | grep -oE '[a-z0-9-]+>=[0-9.]+' | sed 's/>=/==/' >$(@D)/floors.txt
	$(@D)/bin/python -m pip install --quiet --constraint $(@D)/floors.txt --editable '.[watch]' $(FLOOR_TOOLS)
	@touch $@

.venv-peers/has-peers: benchmarks/peers.txt benchmarks/peers-no-deps.txt constraints.txt | .venv-peers/pyvenv.cfg
	FORCE_NO_CUDA=1 $(PEERS_INSTALL) --constraint constraints.txt --requirement benchmarks/peers.txt
	$(PEERS_INSTALL) --no-deps --requirement benchmarks/peers-no-deps.txt
	@touch $@
