PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip
MARKS := not slow

.PHONY: install demo test test-all lint pytest

install: .venv/installed

.venv/installed: pyproject.toml infra/constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet --constraint infra/constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/crackkit demo

test: install
	$(MAKE) --jobs 2 lint pytest

test-all:
	$(MAKE) test MARKS=

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

pytest:
	OMP_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1 $(BIN)/pytest -q -m "$(MARKS)" --numprocesses 2 --dist loadfile --no-loadscope-reorder
