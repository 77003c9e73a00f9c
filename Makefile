PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
KERNELS := $(wildcard fastgd/_kernels/*.pyx fastgd/_kernels/*.pxi fastgd/_kernels/*.h)

.PHONY: build example test test-slow lint sanitize clean

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Builds the kernels in place, again whenever their source changes.
$(VENV)/.built: pyproject.toml setup.py $(KERNELS) | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[test,lint]"
	touch $@

build: $(VENV)/.built

example: build
	$(BIN)/python examples/iris.py
	$(BIN)/python examples/regression.py

test: build
	$(BIN)/pytest

test-slow: build
	$(BIN)/pytest -m slow

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(filter-out %.h,$(KERNELS))
	$(BIN)/mypy

# $(call test_build,name,build settings,run settings): the kernel tests on a build of its own.
define test_build
	rm -rf build/$(1) build/lib.* build/temp.* build/bdist.*
	$(2) $(BIN)/pip install --quiet --no-deps --target build/$(1) .
	rm -rf build/lib.* build/temp.*
	cd build/$(1) && $(3) $(BIN)/python -m pytest --import-mode=importlib --capture=sys ../../tests/kernels
endef

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-wrapv -g1
preload = LD_PRELOAD="$$($(CXX) -print-file-name=$(1)) $$($(CXX) -print-file-name=libstdc++.so)"

sanitize: build
	$(call test_build,$@,CXXFLAGS="$(SANITIZERS)" LDFLAGS="$(SANITIZERS)",$(call preload,libasan.so) ASAN_OPTIONS=detect_leaks=0)

sanitize-threads: build
	$(call test_build,$@,CXXFLAGS="-fsanitize=thread -g1" LDFLAGS=-fsanitize=thread,$(call preload,libtsan.so) OPENBLAS_NUM_THREADS=1 PYTEST_ADDOPTS="-k test_team" setarch -R)

clean:
	rm -rf build dist fastgd.egg-info fastgd/_kernels/*.so $(VENV)/.built
