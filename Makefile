# The everyday commands, over the CMake presets. docs/building.md describes them and their variables.

PYTHON ?= python3
PREFIX ?= /usr/local
VENV ?= .venv
BENCH_VENV ?= build/bench-venv
TORCH_VENV ?= build/torch-venv
TORCH_PYTHON ?=
MODELS ?= $(wildcard ../shared/models)
CASES ?= mlperf-tiny mnist-cntk face-short-range tflite-int8 mobilenet-v2
CLANG_FORMAT ?= clang-format
# Older versions also search the system headers, which takes five times as long.
CLANG_TIDY ?= clang-tidy-22

# On Debian, each command installs what it lacks of these.
BUILD_PACKAGES := g++ cmake ninja-build libhwy-dev libflatbuffers-dev flatbuffers-compiler libprotozero-dev \
                  libcli11-dev libfmt-dev nlohmann-json3-dev libzip-dev libjpeg-dev libpng-dev zlib1g-dev
PYTHON_PACKAGES := python3-dev python3-venv
TEST_PACKAGES := libgtest-dev libgmock-dev graphviz iproute2 pkgconf
LINT_PACKAGES := clang-format clang-tidy-22
FUZZ_PACKAGES := clang-22 libclang-rt-22-dev
CROSS_PACKAGES := g++-aarch64-linux-gnu qemu-user
# To run compiled models as OpenCL and as Arm code.
TARGET_PACKAGES := make ocl-icd-libopencl1 pocl-opencl-icd $(if $(filter aarch64,$(shell uname -m)),,$(CROSS_PACKAGES))
# These are unpacked into the build folder instead, so the list has to name what they depend on too.
ARM64_LIBRARIES := libhwy-dev libhwy1 libfmt-dev libfmt9 libgtest-dev libgmock-dev libjpeg62-turbo-dev libjpeg62-turbo \
                   libpng-dev libpng16-16 libzip-dev libzip4 zlib1g-dev zlib1g libbz2-1.0 libssl3

BIN = $(abspath $(VENV))/bin
CXX_FILES = $(shell find include src cli python examples tests bench -name '*.c' -o -name '*.cc' -o -name '*.h')
configure = cmake --preset $(1) --log-level=WARNING -U 'SKBUILD*' $(CMAKE_FLAGS)
# The small models of the tests, which `make test` leaves there.
SEEDS = build/seeds
WITH_PYTHON = -DPython_EXECUTABLE=$(BIN)/python

.PHONY: all demo install wheel test-wheel bench-programs bench-training
.PHONY: test test-sanitize test-threads test-arm64 fuzz fuzz-briefly lint format operators bench bench-compiled bench-choices clean
.PHONY: build-tools python-tools test-tools arm64-tools lint-tools
.NOTPARALLEL:

all: python-tools $(VENV)/python.installed
	$(call configure,python) $(WITH_PYTHON)
	cmake --build build --target tercel_cli tercel_python

demo: build-tools
	$(call configure,release)
	cmake --build build --target digits
	build/examples/digits examples/digits/digits.onnx

install: build-tools
	$(call configure,release)
	cmake --build build --target tercel_cli tercel_shared tercel_tools_shared
	cmake --install build --strip --prefix $(PREFIX)

# It shares the objects in `build`. auditwheel adds the libraries that a bare system lacks.
wheel: python-tools $(VENV)/python.installed
	rm -rf build/wheel dist
	$(BIN)/python -m pip wheel --quiet --no-build-isolation --no-deps --config-settings build-dir=build -w build/wheel .
	PATH=$(BIN):$$PATH $(BIN)/python -m auditwheel repair --wheel-dir dist build/wheel/*.whl

test-wheel: wheel $(VENV)/tests.installed
	$(BIN)/python -m pytest --quiet tests/wheel/check_wheel.py

test: test-tools $(VENV)/tests.installed
	$(call configure,test) $(WITH_PYTHON)
	cmake --build build
	ctest --test-dir build --output-on-failure --parallel 2
	KEEP_MODELS=$(abspath $(SEEDS)) $(BIN)/python -m pytest --quiet --numprocesses=auto

$(SEEDS):
	$(MAKE) test

test-sanitize: test-tools $(VENV)/tests.installed
	$(call configure,sanitize)
	cmake --build build/sanitize
	ctest --test-dir build/sanitize --output-on-failure --parallel 2
	$(BIN)/python -m pytest --quiet --numprocesses=auto --build-dir=build/sanitize tests/cli

test-threads: build-tools | $(SEEDS)
	$(call configure,threads)
	cmake --build build/threads --target share_models
	build/threads/share_models $(or $(ARGS),$(SEEDS))

test-arm64: arm64-tools $(VENV)/python.installed
	$(call configure,arm64)
	cmake --build build/arm64
	ctest --test-dir build/arm64 --output-on-failure --parallel 2
ifneq ($(wildcard ../shared/check-models),)
	$(BIN)/python ../shared/check-models build/arm64/tercel-emulated $(CASES)
endif

fuzz-briefly: ARGS ?= --mutations 600
fuzz fuzz-briefly: all $(VENV)/tests.installed | $(SEEDS)
	@scripts/install-packages $(FUZZ_PACKAGES)
	$(call configure,$@)
	cmake --build build/$@ --target fuzz_targets
	PYTHONPATH=tests:build/python $(BIN)/python tests/fuzz/fuzz.py --folder build/$@ --models $(SEEDS) $(ARGS)

lint: lint-tools $(VENV)/tests.installed
	@echo "$(CLANG_FORMAT) --dry-run" && $(CLANG_FORMAT) --dry-run --Werror $(CXX_FILES)
	$(BIN)/python -m ruff format --check
	$(BIN)/python -m ruff check
	$(BIN)/python -m mypy
	$(call configure,lint) $(WITH_PYTHON)
	cmake --build build/lint --target tercel_schemas
	run-$(CLANG_TIDY) -p build/lint -quiet -hide-progress '^(?!.*(nanobind|common_files)).*$(FILES)'

format: lint-tools $(VENV)/tests.installed
	@echo "$(CLANG_FORMAT) -i" && $(CLANG_FORMAT) -i $(CXX_FILES)
	$(BIN)/python -m ruff check --select I --fix
	$(BIN)/python -m ruff format

operators: all
	PYTHONPATH=build/python $(BIN)/python scripts/list-operators

bench: all $(BENCH_VENV)/bench.installed
	PYTHONPATH=build/python $(BENCH_VENV)/bin/python -m bench $(if $(MODELS),--models $(MODELS)) $(ARGS)

bench-compiled: all $(BENCH_VENV)/bench.installed
	VIRTUAL_ENV=$(BENCH_VENV) $(BENCH_VENV)/bin/python -m bench.compiled $(if $(MODELS),--models $(MODELS)) $(ARGS)

bench-programs: all $(BENCH_VENV)/bench.installed
	$(BENCH_VENV)/bin/python -m pip install --quiet --disable-pip-version-check -r bench/programs.txt
	$(BENCH_VENV)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps openwakeword==0.5.1
	PYTHONPATH=build/python $(BENCH_VENV)/bin/python -m bench.programs

bench-training: all $(BENCH_VENV)/bench.installed $(if $(TORCH_PYTHON),,$(TORCH_VENV)/torch.installed)
	PYTHONPATH=build/python $(BENCH_VENV)/bin/python -m bench.training \
	  --torch-python $(or $(TORCH_PYTHON),$(TORCH_VENV)/bin/python) $(ARGS)

bench-choices: build-tools
	$(call configure,release)
	cmake --build build --target bench_choices
	build/bench_choices $(ARGS)

clean:
	rm -rf build

build-tools:
	@scripts/install-packages $(BUILD_PACKAGES)
python-tools:
	@scripts/install-packages $(BUILD_PACKAGES) $(PYTHON_PACKAGES)
test-tools:
	@scripts/install-packages $(BUILD_PACKAGES) $(PYTHON_PACKAGES) $(TEST_PACKAGES) $(TARGET_PACKAGES)
arm64-tools:
	@scripts/install-packages $(BUILD_PACKAGES) $(PYTHON_PACKAGES) $(CROSS_PACKAGES)
	@scripts/unpack-arm64-packages build/arm64/libraries $(ARM64_LIBRARIES)
lint-tools:
	@scripts/install-packages $(BUILD_PACKAGES) $(PYTHON_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES)

# A marker is written last, so an interrupted installation is taken up again.
define install_requirements
	@echo "Installing $< into $(@D)"
	@test -x $(@D)/bin/python || $(PYTHON) -m venv --without-pip $(@D)
	@$(@D)/bin/python -m pip --version >/dev/null 2>&1 || $(@D)/bin/python -m ensurepip >/dev/null
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
endef

$(VENV)/%.installed: %/requirements.txt python/requirements.txt
	$(install_requirements)
	@touch $@

$(TORCH_VENV)/torch.installed: bench/torch.txt
	$(install_requirements)
	@touch $@

# Without --no-deps, ncnn's converter would bring PyTorch along.
$(BENCH_VENV)/bench.installed: bench/requirements.txt
	$(install_requirements)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps pnnx
	@touch $@
