# Every target sets up what it needs in its own virtual environment, under .venv*/.
PYTHON ?= python3

.PHONY: demo test lint bench validate

demo: .venv/installed
	.venv/bin/python examples/decay.py

# Tests run in parallel, so each keeps its linear algebra to one thread.
test: .venv-test/installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv-test/bin/python -m pytest -n auto $(ARGS)

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy src
	.venv-test/bin/lint-imports

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

validate: .venv-test/installed
	.venv-test/bin/python -m validation $(ARGS)

.venv-test/installed: EXTRA = [test,lint,docs]
.venv-bench/installed: EXTRA = [bench]
.venv/installed .venv-test/installed .venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".$(EXTRA)"
	touch $@
