PYTHON ?= python3
# The tests start hundreds of processes, which should not each compile kref again.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
PAGE := service/dashboard
PAGE_SOURCES := $(shell find $(PAGE) -type f -not -path '*/node_modules/*' -not -name schema.d.ts)

.PHONY: demo test lint package generate faults install tools

demo: install  ## Install everything and open the live map
	$(BIN)/kref demo $(ARGS)

test: .venv/dev .venv/page tools  ## Install everything and run the tests
	$(BIN)/pytest -n 4 --dist worksteal $(ARGS)

lint: .venv/dev  ## ruff, strict mypy, the import rules, and the page's linter and tsc
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm --prefix $(PAGE) run lint
	$(BIN)/python -m scripts.page_types | npm --prefix $(PAGE) run types
	npm --prefix $(PAGE) run check

package: .venv/dev tools  ## Install from a wheel, the git URL and the Dockerfile's steps, and run each
	$(BIN)/python -m scripts.check_package $(ARGS)
	$(BIN)/python -m tests.deploy.image

faults: .venv/dev tools  ## The full fault run
	$(BIN)/python -m tests.faults $(ARGS)

generate: .venv/dev  ## Write the JSON Schemas and the settings page from the models
	$(BIN)/python -m scripts.generate

install: .venv/installed .venv/page

tools:
	scripts/install-tools.sh

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo "kref needs Python 3.11 or newer. Name one: make PYTHON=python3.13"; exit 1; }
	$(PYTHON) -m venv .venv

# Installing builds the page too.
.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[fast]'
	touch $@ .venv/page

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[fast,dev]'
	touch $@ .venv/installed .venv/page

.venv/page: $(PAGE_SOURCES) | .venv/installed
	npm --prefix $(PAGE) run build
	touch $@
