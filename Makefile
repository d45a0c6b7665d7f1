# A thin front for CMake and scripts/. BUILD names the build folder, CMAKE_FLAGS adds options, TEST_FLAGS goes to pytest.
BUILD ?= build
CMAKE_FLAGS ?=
TEST_FLAGS ?=
PREFIX ?= /usr/local

.PHONY: all install dist run test test-threads test-aarch64 test-aarch64-quick test-dist test-gpu test-real fuzz lint reference promises bench clean with-tests prebuilt

all:
	@scripts/setup build
	@scripts/build "$(BUILD)" $(CMAKE_FLAGS) berth libberth libberth_static python_package examples benchmarks

# Through the environment, so that any folder name arrives whole. Some shells leave a ~ after = as it is.
install: export INSTALL_PREFIX = $(value PREFIX)
install: all
	@case $$INSTALL_PREFIX in *\\*) echo "CMake takes a backslash in PREFIX for a slash: choose another folder" >&2; exit 1;; esac
	@cmake --install "$(BUILD)" --prefix "$$(case $$INSTALL_PREFIX in \~/*) printf %s "$$HOME$${INSTALL_PREFIX#?}";; *) printf %s "$$INSTALL_PREFIX";; esac)"

# The tarball, the Debian package and the wheel, for glibc 2.17 and later.
dist:
	@scripts/dist "$(BUILD)-dist" dist $(CMAKE_FLAGS)

# A fault that doctor reports may be one that run repairs, so only the second command decides.
run: all
	"$(BUILD)/bin/berth" doctor || [ $$? -eq 1 ]
	"$(BUILD)/bin/berth" run -- "$(BUILD)/bin/berth" verify

test: with-tests
	@scripts/fetch-components
	@scripts/test "$(BUILD)" local $(TEST_FLAGS)

# The thread sanitizer cannot start where addresses are randomised as widely as newer kernels do it.
test-threads:
	@scripts/setup test
	@scripts/build "$(BUILD)-threads" -DBERTH_TESTS=ON -DBERTH_SANITIZE_THREADS=ON $(CMAKE_FLAGS) test_library_pool test_cpu_threads
	cd "$(BUILD)-threads" && setarch "$$(uname -m)" -R ctest --output-on-failure -R 'test_library_pool|test_cpu_threads'

test-dist: dist
	@scripts/setup dist
	@scripts/test "$(BUILD)-dist" dist --junitxml="$(BUILD)-dist/results/pytest.xml" $(TEST_FLAGS)

test-aarch64:
	@scripts/test-aarch64 "$(BUILD)-aarch64" $(CMAKE_FLAGS)

test-aarch64-quick:
	@scripts/test-aarch64 --quick "$(BUILD)-aarch64-quick" $(CMAKE_FLAGS)

test-gpu: prebuilt
	@scripts/test "$(BUILD)" gpu $(TEST_FLAGS)

test-real: with-tests
	@scripts/fetch-components
	@scripts/test "$(BUILD)" real $(TEST_FLAGS)

# FUZZ_FLAGS names targets, or gives --seconds.
fuzz:
	@scripts/setup fuzz
	@CC=clang scripts/build "$(BUILD)-fuzz" -DBERTH_TESTS=ON -DBERTH_FUZZ=ON $(CMAKE_FLAGS) fuzzer
	python3 tests/fuzz/run.py "$(BUILD)-fuzz/tests/fuzz/fuzzer" "$(BUILD)-fuzz/work" $(FUZZ_FLAGS)

lint:
	@scripts/setup lint
	@scripts/build "$(BUILD)" -DBERTH_TESTS=ON $(CMAKE_FLAGS)
	@scripts/lint "$(BUILD)"

# Rewrites the man pages, and the references in docs/.
reference:
	@scripts/setup build
	@scripts/build "$(BUILD)" $(CMAKE_FLAGS) berth
	@scripts/write-reference "$(BUILD)/bin/berth"

# Adds what is new to the lists in tests/promises.
promises: with-tests
	@scripts/fetch-components
	@BERTH_TEST_PROMISES=add scripts/test "$(BUILD)" promises $(TEST_FLAGS)

bench: prebuilt
	@BERTH_TEST_BUILD="$$(cd "$(BUILD)" && pwd)" bench/run

clean:
	rm -rf "$(BUILD)" $(foreach kind,dist threads aarch64 aarch64-quick,"$(BUILD)-$(kind)")

with-tests:
	@scripts/setup test
	@scripts/build "$(BUILD)" -DBERTH_TESTS=ON $(CMAKE_FLAGS)

# A GPU machine may have binaries from elsewhere and no means to build: they are then used as they are.
prebuilt:
	@if [ ! -x "$(BUILD)/bin/berth" ] || scripts/setup --check build; then $(MAKE) --no-print-directory all; fi
