PYTHON ?= python3
BIN := .venv/bin
USER_READY := .venv/.installed
DEV_READY := .venv/.installed-dev
DOCS_READY := .venv/.installed-docs
ORACLE_READY := .venv/.installed-oracle

.PHONY: demo test lint docs docs-refresh lab bench clean

## Print the example's operator rollup, and write its report to build/demo.html.
demo: $(USER_READY)
	$(BIN)/gpuperf summary example:transformer_block --by nvtx
	mkdir -p build
	$(BIN)/gpuperf report example:transformer_block --by nvtx -o build/demo.html

test: $(DEV_READY) $(ORACLE_READY)
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: $(DEV_READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

## Build the manual's site in build/docs. A broken link or anchor fails it.
docs: $(DOCS_READY)
	$(BIN)/sphinx-build -q -E -W --keep-going -d build/doctrees docs build/docs

## Rewrite the tables and thresholds that the manual takes from the code.
docs-refresh: $(USER_READY)
	$(BIN)/python -m docs.generate

lab: $(DEV_READY)
	$(BIN)/jupyter lab notebooks/01-tour.ipynb

## Needs GPUPERF_CORPUS, ncu on PATH and Chromium.
bench: $(DEV_READY) $(ORACLE_READY)
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv build dist

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

$(USER_READY): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(DEV_READY): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@ $(USER_READY)

$(DOCS_READY): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[docs]'
	touch $@ $(USER_READY)

# NVIDIA's own reader, which some tests compare with. It has no wheel for some platforms.
$(ORACLE_READY): | $(BIN)/python
	$(BIN)/python -m pip install -q --only-binary :all: ncu-report && touch $@ \
	  || echo "ncu-report cannot be installed here, so the tests that need it will be skipped."
