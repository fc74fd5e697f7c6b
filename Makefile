PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/bin

.PHONY: demo test lint check-install

demo: .venv/.base
	$(BIN)/priorseg demo

test: .venv/.$(EXTRAS)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.$(EXTRAS): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]"
	touch $@

# The demo must run away from the checkout, installed from a wheel and from a git URL.
check-install: .venv/.$(EXTRAS)
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(BIN)/python -m build --wheel --outdir "$$away" . >/dev/null; \
	$(PYTHON) -m venv "$$away/venv"; cd "$$away"; \
	for source in "$$away"/*.whl "git+file://$(CURDIR)"; do \
		venv/bin/pip install --quiet "$$source"; \
		venv/bin/priorseg demo >/dev/null; \
		test -s priorseg-demo/mr_organs.png; \
		rm -r priorseg-demo; venv/bin/pip uninstall --quiet --yes priorseg; \
	done
