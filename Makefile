BIN := .venv/bin
READY := .venv/.ready
PYTEST := $(BIN)/python -m pytest -n 2

# By default glibc hands each large array back to the kernel, which adds half to NumPy's time in a VM.
export MALLOC_MMAP_THRESHOLD_ := 1000000000
export MALLOC_TRIM_THRESHOLD_ := 2000000000

.PHONY: setup demo test test-all fuzz lint docs

setup: $(READY)

$(READY): pyproject.toml constraints.txt scripts/setup.sh
	bash scripts/setup.sh
	touch $@

demo: setup
	$(BIN)/twinbayes demo

test: setup
	$(PYTEST) -m "not slow"

test-all: setup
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
