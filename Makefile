PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/bin

.PHONY: install run test test-cluster test-servers test-slow check bench

# Ray starts each analyst as a process, which takes several times as long without compiled bytecode.
install: .venv/.installed-$(EXTRAS)
	@$(BIN)/python -m compileall -q mas

.venv/.installed-$(EXTRAS): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mas needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[$(EXTRAS)]'
	@touch $@

run: install
	$(BIN)/mas report examples/shop "Why did revenue fall in Q3?" --no-model --out report.html

test: install
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

# In a network namespace that has only loopback, so Linux alone can run it.
test-cluster: install
	unshare --map-root-user --net sh -c 'ip link set lo up && $(BIN)/pytest -q -m cluster'

# Needs Debian's mariadb-server, and micromamba for Trino and an S3 server. With only loopback, as above.
test-servers: install .servers/.installed
	unshare --map-root-user --net sh -c 'ip link set lo up && $(BIN)/pytest -q -m servers tests/servers'

.servers/.installed:
	@command -v micromamba >/dev/null || { echo "make test-servers needs micromamba, to install Trino and SeaweedFS"; exit 2; }
	rm -rf .servers
	micromamba create --quiet --yes --prefix "$(CURDIR)/.servers" --override-channels --channel conda-forge trino-server=434 seaweedfs=4.18
	@touch $@

test-slow:
	$(MAKE) install EXTRAS=dev,media,kernel
	$(BIN)/pytest -q -m slow

check: install
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench:
	@test -d "$(DATASET)" || { echo "usage: make bench DATASET=<a folder with input/ and output/>"; exit 2; }
	$(MAKE) install EXTRAS=dev,bench
	$(BIN)/python -m benchmarks.speed "$(DATASET)"
