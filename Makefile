PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

.PHONY: install test test-slow test-all test-oldest lint demo

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml $(CONSTRAINTS)
	test -x "$(BIN)/python" || $(PYTHON) -m venv $(VENV)
	"$(BIN)/python" -m pip install --quiet --constraint $(CONSTRAINTS) --editable ".[dev]"
	touch $@

test: install
	"$(BIN)/python" -m pytest -q -n 2 -m "not slow"

# The report's test needs Chromium on the PATH.
test-slow: install
	"$(BIN)/python" -m pytest -q -n 2 -m slow

test-all: test test-slow

test-oldest:
	$(MAKE) test VENV=.venv-oldest CONSTRAINTS=constraints-oldest.txt

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

demo: install
	"$(BIN)/python" competitions/ames/prepare.py
	"$(BIN)/fold" -C competitions/ames init
	"$(BIN)/fold" -C competitions/ames run
	"$(BIN)/fold" -C competitions/ames submission final
	"$(BIN)/python" competitions/ames/score.py competitions/ames/submission.csv
	"$(BIN)/fold" init competitions/ames/auto --data competitions/ames/data --metric rmsle
	"$(BIN)/fold" -C competitions/ames/auto auto --time 20
	"$(BIN)/python" competitions/ames/score.py competitions/ames/auto/submission.csv
