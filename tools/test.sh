#!/usr/bin/env bash
# Every check that a change must pass.
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"
take_no_arguments "Installs what is missing, builds into build/, lints and runs the tests." "$@"

install_debian_packages libgtest-dev libgmock-dev libbenchmark-dev libclang-rt-22-dev
build -DHEDDLE_TESTS=ON -DHEDDLE_BENCH=ON

# Tests may call the toolkit's programs by name.
PATH=$(dirname -- "$nvcc"):$PATH
failed=()
tools/lint.sh || failed+=(lint)
say "Testing"
ctest --test-dir build --parallel "$(nproc)" --progress --output-on-failure --no-tests=error ||
  failed+=(tests)
((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
say "All checks passed in $SECONDS s"
