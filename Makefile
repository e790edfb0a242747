PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint reference benchmark

demo: .venv/core
	$(BIN)/facesweep detect src/facesweep/samples/astronaut.jpg

test: .venv/test
	$(BIN)/pytest -m "not slow"

test-all: .venv/test
	$(BIN)/pytest

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/test
	$(BIN)/python docs/make_reference.py

benchmark: .venv/benchmark .venv/deface
	$(BIN)/python -m benchmarks $(ONLY)

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test .venv/benchmark: .venv/core
	$(BIN)/pip install --quiet --editable ".[$(@F)]"
	touch $@

# An environment of its own, as its opencv-python would overwrite the headless OpenCV of the tests.
.venv/deface: | .venv/core
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet deface==1.5.0 || { rm -r $@; false; }
