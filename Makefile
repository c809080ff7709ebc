PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
BIN := .venv/bin
TEST_TOOLS := dask hypothesis openpyxl pandas polars pytest pytest-xdist standardwebhooks

.PHONY: serve test test-slow test-lowest test-newest test-light lint lock

serve: .venv/.serve
	$(BIN)/steelyard serve $(ARGS)

# Bytecode saves each process that the tests start a second, and BLAS's idle threads would spin on the other worker's core.
test: .venv/.dev
	$(BIN)/python -m compileall -q app core migrations
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile -m "not slow" $(ARGS)

# Kills and restarts, the longest browser jobs, and long simulations.
test-slow:
	$(MAKE) test ARGS="-m slow"

# A short set, with each dependency at the lowest version that pyproject.toml allows.
test-lowest: .venv/lowest/.installed
	.venv/lowest/bin/pytest -q -n 2 --dist loadfile -W default tests/fixtures tests/test_docs.py tests/core/models/test_library.py \
		tests/core/tables/test_formats.py tests/core/tables/test_columns.py tests/core/features/test_encoder.py

# A short set on the newest Python, with the tests of threads and of the event loop.
test-newest: .venv/newest/.installed
	.venv/newest/bin/pytest -q -n 2 --dist loadfile tests/fixtures tests/core/models/test_library.py \
		tests/core/features/test_text_encoder.py tests/app/api/test_fairness.py tests/app/api/test_bounds.py

# The installs of docs/guides/installing.md, made afresh from the wheel. `old-client` joins a user's old packages.
LIGHT := $(CURDIR)/.venv/light
test-light: .venv/.dev
	rm -rf $(LIGHT)
	$(BIN)/python -m build --no-isolation -o $(LIGHT) > /dev/null
	$(call light,client,--group client)
	$(call light,old-client,--group client 'numpy<2' 'pyarrow==15.*' 'sqlalchemy==1.4.*' 'pandas<3')
	$(call light,scoring,--no-compile --group scoring -c requirements.lock)
	$(call light,text,--no-compile --group scoring --group text -c requirements.lock)
	TEST_LIGHT_INSTALLS=$(LIGHT) $(BIN)/pytest -q tests/test_light_installs.py

define light
$(PYTHON) -m venv $(LIGHT)/$1
$(LIGHT)/$1/bin/pip install -q 'pip>=25.1'
$(LIGHT)/$1/bin/pip install -q $2
$(LIGHT)/$1/bin/pip install -q --no-deps $(LIGHT)/*.whl
endef

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=src $(BIN)/lint-imports --no-cache

# Needs uv. The locks hold names and versions only, for every platform and Python from 3.11.
COMPILE := uv pip compile -q pyproject.toml --universal --python-version 3.11 --no-annotate --no-header
lock:
	$(COMPILE) --extra dev -o requirements-dev.lock
	$(COMPILE) -c requirements-dev.lock -o requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.serve: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/pip install -q -r requirements.lock -e .
	touch $@

.venv/.dev: .venv/.serve requirements-dev.lock
	$(BIN)/pip install -q -r requirements-dev.lock
	touch $@

.venv/newest/.installed: pyproject.toml requirements.lock requirements-dev.lock | $(BIN)/python
	$(NEWEST_PYTHON) -m venv .venv/newest
	.venv/newest/bin/pip install -q -r requirements.lock -c requirements-dev.lock -e . $(TEST_TOOLS)
	touch $@

.venv/lowest/.installed: pyproject.toml | $(BIN)/python
	$(PYTHON) -m venv .venv/lowest
	sed -n '/^dependencies/,/^]/s/^ *"\([^>]*\)>=\([^,"]*\).*/\1==\2/p' pyproject.toml > .venv/lowest/bounds.txt
	.venv/lowest/bin/pip install -q -r .venv/lowest/bounds.txt -e . $(TEST_TOOLS)
	touch $@
