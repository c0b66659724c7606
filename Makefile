BIN := .venv/bin
READY := .venv/.ready
LOWEST := .venv-lowest
PYTEST := $(BIN)/python -m pytest -n 2

# By default glibc hands each large array back to the kernel, which adds half to NumPy's time in a VM.
export MALLOC_MMAP_THRESHOLD_ := 1000000000
export MALLOC_TRIM_THRESHOLD_ := 2000000000

.PHONY: setup demo test test-lowest test-all fuzz lint docs

setup: $(READY)

$(READY): pyproject.toml constraints.txt scripts/setup.sh
	bash scripts/setup.sh
	touch $@

# The tools in `dev` have no bounds, so only what a user installs is held at its lowest version.
$(LOWEST)/.ready: pyproject.toml | setup
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST)/bin/python --resolution lowest-direct \
		--extra dask --extra numpyro --extra stan \
		--output-file $(LOWEST)/lowest.txt pyproject.toml
	$(BIN)/uv pip install --quiet --python $(LOWEST)/bin/python \
		--constraint $(LOWEST)/lowest.txt --editable '.[dask,numpyro,stan,dev]'
	touch $@

demo: setup
	$(BIN)/twinbayes demo

test: setup
	$(PYTEST) -m "not slow"

# Two versions of Numba must not share a compile cache.
test-lowest: $(LOWEST)/.ready
	PYTENSOR_FLAGS=base_compiledir=$(abspath $(LOWEST))/compiled \
		$(LOWEST)/bin/python -m pytest -n 2 -m "not slow"

test-all: setup test-lowest
	$(PYTEST)

fuzz: setup
	$(PYTEST) -m fuzz --hypothesis-profile fuzz

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python scripts/reference_pages.py
	$(BIN)/mkdocs build --strict
