PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip

.PHONY: install demo test lint pytest

install: .venv/installed

.venv/installed: pyproject.toml infra/constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet --constraint infra/constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/crackkit demo

test: install
	$(MAKE) --jobs 2 lint pytest

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# One process more than two cores, since many tests wait for a server or a browser.
pytest:
	OMP_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1 $(BIN)/pytest -q --numprocesses 3 --dist loadfile --no-loadscope-reorder
