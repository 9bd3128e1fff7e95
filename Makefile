# Each target sets up what it needs. Only Python 3.11 or later and make must be there.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PEERS_INSTALL := .venv-peers/bin/python -m pip install --quiet

.PHONY: demo test lint bench sweep train live-demo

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

bench: .venv/has-dev .venv-peers/has-peers
	$(BIN)/python benchmarks/run.py $(ARGS)

sweep: .venv/has-dev
	$(BIN)/python benchmarks/sweep.py $(ARGS)

train: .venv/has-dev
	$(BIN)/python -m training $(ARGS)

live-demo: .venv/has-watch
	@bash .ci/install prometheus prometheus-alertmanager
	$(BIN)/python deploy/demo/run.py $(ARGS)

.venv/pyvenv.cfg .venv-peers/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("offbeat needs Python 3.11 or later: set PYTHON.")'
	$(PYTHON) -m venv $(@D)

.venv/has-base: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) .
	@touch $@

.venv/has-dev .venv/has-watch: .venv/has-%: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) '.[$*]'
	@touch $@ .venv/has-base

.venv-peers/has-peers: benchmarks/peers.txt benchmarks/peers-no-deps.txt constraints.txt | .venv-peers/pyvenv.cfg
	FORCE_NO_CUDA=1 $(PEERS_INSTALL) --constraint constraints.txt --requirement benchmarks/peers.txt
	$(PEERS_INSTALL) --no-deps --requirement benchmarks/peers-no-deps.txt
	@touch $@
