# A thin front for CMake. `make FLAVOUR=cpu|cuda|hip` overrides the compilers found.
# The GPU code is for this machine's cards, and with `make GPUS=all` for every card that a package serves.
FLAVOUR ?= auto
GPUS = native
BUILD ?= build
JOBS ?= $(shell nproc)
# A new build folder compiles each source folder's files together. After `make UNITY=OFF` it compiles file by file.
UNITY ?= $(if $(wildcard $(BUILD)/build.ninja),,ON)
CMAKE_FLAGS ?=
PREFIX ?= $(HOME)/.local
FUZZ_SECONDS ?= 120

CONFIGURE = cmake --preset default -B $(BUILD) -DSTARTILE_FLAVOUR=$(FLAVOUR) -DSTARTILE_TESTS=$(WITH_TESTS) \
  -DSTARTILE_GPUS=$(GPUS) $(if $(UNITY),-DSTARTILE_UNITY=$(UNITY)) $(FORGET) $(CMAKE_FLAGS)
WITH_TESTS = ON

# `deb` and `check-all` build for all cards, whatever targets an earlier build in the folder named. That holds for the
# whole call, because `make test deb` configures only once.
ifneq ($(filter deb check-all,$(MAKECMDGOALS)),)
GPUS = all
FORGET = -USTARTILE_CUDA_ARCHITECTURES -USTARTILE_CUDA_PTX -USTARTILE_HIP_ARCHITECTURES
endif

.PHONY: all test-packages tests test install deb demo docs-packages docs lint sanitize fuzz soak check-all clean
.NOTPARALLEL:

all:
	@cmake/install-packages.sh build $(FLAVOUR)
	$(CONFIGURE)
	cmake --build $(BUILD) -j $(JOBS) --target startile startile_fields

# They come before the configuring, which looks for Python.
test-packages:
	@cmake/install-packages.sh test
	@cmake/make-venv.sh $(BUILD)/venv

tests: test-packages all
	cmake --build $(BUILD) -j $(JOBS)

test: tests
	ctest --test-dir $(BUILD) --output-on-failure -j 2

# It installs no system package, so it needs no root.
install: WITH_TESTS = OFF
install:
	$(CONFIGURE)
	cmake --build $(BUILD) -j $(JOBS)
	cmake --install $(BUILD) --prefix "$(PREFIX)"

deb: tests
	@cmake/install-packages.sh deb
	cd $(BUILD) && cpack

demo: all
	cmake --build $(BUILD) -j $(JOBS) --target startile_in_situ startile_observe startile_two_passes startile_sentinel_pair
	@apps/examples/demo.sh $(BUILD)/startile demo

docs-packages:
	@cmake/install-packages.sh docs
	@cmake/make-venv.sh $(BUILD)/venv

# The C++ and Python references, in $(BUILD)/docs.
docs: docs-packages all
	cmake --build $(BUILD) -j $(JOBS) --target startile_python
	@cmake/docs/make-docs.sh $(BUILD)

lint: test-packages all
	@cmake/install-packages.sh lint
	.ci/lint $(BUILD)

# The cpu flavour, on a StarPU that keeps its assertions.
sanitize:
	STARPU_CHECKED=1 $(MAKE) test FLAVOUR=cpu BUILD=build-sanitize CMAKE_FLAGS=-DSTARTILE_SANITIZE=ON

fuzz: test-packages all
	@cmake/install-packages.sh fuzz
	$(BUILD)/venv/bin/python3 -B tests/fuzz/run.py $(BUILD) --seconds $(FUZZ_SECONDS)

soak: test-packages all
	$(BUILD)/venv/bin/python3 -B tests/soak.py --startile $(BUILD)/startile

# Beyond CI, also every packaged CUDA and AMD target, the AMD assembly, Intel's FPGA emulator, and the packages.
check-all: FUZZ_SECONDS = 10
check-all: test lint docs sanitize fuzz soak
	STARTILE=$(BUILD)/startile $(BUILD)/venv/bin/python3 -B -m pytest -q -p no:cacheprovider -n 2 --dist loadfile -m thorough
	$(MAKE) tests FLAVOUR=hip BUILD=build-hip GPUS=$(GPUS) FORGET="$(FORGET)"
	ctest --test-dir build-hip --output-on-failure -R '^(units|cpu)$$'
	python3 -B tests/amd_assembly.py build-hip
	tests/fpga-emulator.sh $(BUILD)
	tests/packages/check.sh $(BUILD)

clean:
	rm -rf build build-*/ demo
