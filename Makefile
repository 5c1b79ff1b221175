# Every target sets up what it needs in its own virtual environment, under .venv*/.
PYTHON ?= python3
# Tests run in parallel, so each keeps its linear algebra to one thread.
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: demo test test-lowest lint docs pictures bench validate calibrate

demo: .venv/installed
	.venv/bin/python examples/decay.py

test: .venv-test/installed
	$(ONE_THREAD) .venv-test/bin/python -m pytest -n auto $(ARGS)

# The oldest versions that pyproject.toml allows have wheels for Python 3.11 and 3.12 only.
test-lowest: .venv-lowest/installed
	$(ONE_THREAD) .venv-lowest/bin/python -m pytest -n auto $(ARGS)

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy src
	.venv-test/bin/lint-imports

docs: .venv-test/installed
	.venv-test/bin/sphinx-build --quiet --fail-on-warning --fresh-env docs build/manual
	@echo "Open build/manual/index.html"

pictures: .venv-test/installed
	.venv-test/bin/python tests/manual.py

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

validate: .venv-test/installed
	.venv-test/bin/python -m validation $(ARGS)

calibrate: .venv-test/installed
	.venv-test/bin/python -m validation.calibration $(ARGS)

.venv-test/installed: EXTRA = [test,lint]
.venv-bench/installed: EXTRA = [bench]
.venv/installed .venv-test/installed .venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".$(EXTRA)"
	touch $@

.venv-lowest/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check uv
	$(@D)/bin/uv pip install --quiet --python $(@D) --resolution lowest-direct --editable ".[test]"
	touch $@
