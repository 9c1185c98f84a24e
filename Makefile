PYTHON ?= python3
BIN := .venv/bin
FOLDERS := $(addsuffix /.,$(shell find corpus generators oracles fuzz -type d -not -name __pycache__))

.PHONY: fuzz quick test test-all setup

# Exit status 1 means that bugs were found, which is what this target is for.
fuzz: setup
	$(BIN)/grapfuzz run --time 2m || [ $$? -eq 1 ]

# The linters, and the tests that need no TensorFlow.
quick: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -x -m "not tensorflow and not slow"

test: quick
	$(BIN)/pytest -q -x -n 2 --dist loadfile -m "tensorflow and not slow"

test-all: test
	$(BIN)/pytest -q -n 2 --dist loadfile -m slow

setup: .venv/installed

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

# A strict editable install is a tree of links, so a folder that gained a file needs a new one.
.venv/installed: pyproject.toml constraints.txt $(FOLDERS) | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt \
		--reinstall-package grapfuzz --config-settings-package grapfuzz:editable_mode=strict \
		--editable '.[dev,cluster]'
	touch $@
