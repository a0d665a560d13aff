PYTHON ?= python3
BIN := .venv/bin
BASE_PACKAGES := clang-19 libclang1-19 python3-venv
TEST_PACKAGES := clang-14 clang-22 libclang1-22 libclang-rt-14-dev libclang-rt-19-dev libclang-rt-22-dev \
	llvm-19 libomp-19-dev lld-19 clang-format-19 gcc g++ git patch strace iproute2 \
	autoconf automake ccache cmake meson ninja-build

# pip leaves compiling to the first import, since most of torch and Ray is never imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint check

install: .venv/base

demo: .venv/base
	$(BIN)/python examples/demo.py

test: .venv/dev
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p neurovec -p benchmarks -m examples.demo
	$(BIN)/lint-imports --no-logo

check: .venv/dev
	$(BIN)/python -m pytest -q tests/quick

.venv/base: setup.cfg
	scripts/install-packages $(BASE_PACKAGES)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: .venv/base Makefile
	scripts/install-packages $(TEST_PACKAGES) & $(BIN)/pip install -q --no-compile -e '.[train,dev]' && wait $$!
	touch $@
