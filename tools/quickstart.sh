#!/usr/bin/env bash
# From a fresh clone to a CUDA program running on the CPU.
# shellcheck source=tools/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"
take_no_arguments "Installs what is missing, builds Heddle into build/ and runs the example." "$@"

build -DHEDDLE_TESTS=OFF -DHEDDLE_BENCH=OFF

example=(build/bin/heddle run -- build/tools/example/path_tracer build/spheres.png)
say "${example[*]}"
"${example[@]}"

say "Your own program: $(printf %q "$nvcc") app.cu -o app && build/bin/heddle run -- ./app"
