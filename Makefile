# CONTRIBUTING.md describes the targets.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
KERNELS := $(shell find fastgd/_kernels -name "*.pyx" -o -name "*.pxi" -o -name "*.h")

.PHONY: build example test test-slow lint sanitize sanitize-threads test-clang test-one-lane \
	test-oldest bench wheel test-wheel clean

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Builds the kernels in place, again whenever their source changes.
$(VENV)/.built: pyproject.toml setup.py $(KERNELS) | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[test,lint]"
	touch $@

$(VENV)/.with-bench: $(VENV)/.built
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/pip install --quiet --no-deps adelie  # which pins an old numpy that it does not need
	touch $@

$(VENV)/.with-release: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --group release
	touch $@

build: $(VENV)/.built

example: build
	$(BIN)/python examples/iris.py
	$(BIN)/python examples/regression.py
	$(BIN)/python examples/penalty.py
	$(BIN)/python examples/rates.py

test: build
	$(BIN)/pytest

test-slow: build
	$(BIN)/pytest -m slow

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(filter-out %.h,$(KERNELS))
	$(BIN)/mypy

# $(call test_build,build settings,run settings): the kernel tests on a build of its own.
define test_build
	rm -rf build/$@ build/lib.* build/temp.* build/bdist.*
	$(1) $(BIN)/pip install --quiet --no-deps --target build/$@ .
	rm -rf build/lib.* build/temp.*
	cd build/$@ && $(2) $(BIN)/python -m pytest --capture=sys ../../tests/kernels
endef

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-wrapv -g1
preload = LD_PRELOAD="$$($(CXX) -print-file-name=$(1)) $$($(CXX) -print-file-name=libstdc++.so)"

sanitize: build
	$(call test_build,CXXFLAGS="$(SANITIZERS)" LDFLAGS="$(SANITIZERS)",\
		$(call preload,libasan.so) ASAN_OPTIONS=detect_leaks=0)

sanitize-threads: build
	$(call test_build,CXXFLAGS="-fsanitize=thread -g1" LDFLAGS=-fsanitize=thread,\
		OPENBLAS_NUM_THREADS=1 PYTEST_ADDOPTS="-k test_team" setarch -R env $(call preload,libtsan.so))

test-clang: build
	$(call test_build,CC=clang CXX=clang++)

test-one-lane: build
	$(call test_build,CXXFLAGS=-DFASTGD_ONE_LANE)

test-oldest: $(VENV)/.with-release
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/$@
	$(BIN)/uv pip install --quiet --python build/$@ --resolution lowest-direct ".[test]"
	build/$@/bin/pytest tests

BENCH = $(BIN)/pytest bench $(if $(FULL),--full) $(if $(TUTORIAL),--tutorial $(TUTORIAL))

bench: $(VENV)/.with-bench
	rm -rf bench/results && mkdir bench/results
	$(BENCH) --benchmark-json bench/results/all-cores.json --cache-clear
	$(BENCH) --benchmark-json bench/results/one-core.json --one-core
	$(BIN)/python -m bench.report docs/performance.md bench/results/*.json

# build makes the wheel from the sdist, so a file missing from the sdist fails here.
wheel: $(VENV)/.with-release
	rm -rf dist
	$(BIN)/python -m build --quiet
	$(BIN)/auditwheel repair --strip --wheel-dir dist dist/*-linux_*.whl
	rm dist/*-linux_*.whl
	$(BIN)/abi3audit --strict dist/*.whl
	$(BIN)/twine check --strict dist/*
	test $$(cat dist/*.whl | wc -c) -lt 2000000
	! $(BIN)/python -m zipfile --list dist/*.whl | grep -E '\.libs/|\.cpp'

test-wheel: wheel
	$(PYTHON) -m venv --clear build/$@
	PATH= build/$@/bin/pip install --quiet "$$(echo dist/*.whl)[plot]" pytest
	PATH= build/$@/bin/pytest --noconftest tests/test_examples.py

clean:
	rm -rf build dist fastgd.egg-info fastgd/_kernels/*.so $(VENV)/.built
