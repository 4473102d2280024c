PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-oldest lint bench docs

# One stamp for each extra, so that a target installs only what it needs, and only once.
$(VENV)/.%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	touch $@

demo: $(VENV)/.core
	$(BIN)/prepwise demo

test: $(VENV)/.test
	$(BIN)/pytest --numprocesses auto --quiet

test-slow: $(VENV)/.ci
	$(BIN)/pytest --numprocesses auto --quiet -m slow

# Every lower bound in pyproject.toml becomes an exact pin, so that the bounds stay true.
OLDEST := $(VENV)/oldest
$(OLDEST)/pins.txt: pyproject.toml
	$(PYTHON) -m venv $(OLDEST)
	grep -oE '"[A-Za-z][^"]*>=[0-9.]+"' $< | sed -E 's/"|\[.*\]//g; s/>=/==/' > $@.new
	$(OLDEST)/bin/python -m pip install --quiet --constraint $@.new --editable ".[test]"
	mv $@.new $@

# l1_ratio sets a penalty from scikit-learn 1.8 on.
NEWEST_ONLY := LogisticRegression-dict2 or LogisticRegression-dict3

test-oldest: $(OLDEST)/pins.txt
	$(OLDEST)/bin/pytest --numprocesses auto --quiet -k "not ($(NEWEST_ONLY))"

lint: $(VENV)/.ci
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports
	for pack in base paper default drift; do $(BIN)/prepwise rules check $$pack || exit 1; done

docs: $(VENV)/.docs
	$(BIN)/python -m tools.generate_reference docs
	$(BIN)/python -m tools.generate_schemas docs/schemas
	$(BIN)/zensical build --strict --clean

SPEED := cache pipeline wide reading dependence evaluator matching audit report export sql_trees predict command_line shipping text_memory related_tables

bench: $(VENV)/.bench
	for script in $(SPEED); do $(BIN)/python benchmarks/$$script.py || exit 1; done
