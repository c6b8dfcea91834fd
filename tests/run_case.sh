#!/usr/bin/env bash
# Usage: run_case.sh LIBDIR PROGRAM WORKERS...
# Runs a self-checking CUDA program under Heddle, once for each number of workers.
set -u
libdir=$1 program=$2
shift 2

for workers in "$@"; do
  # LD_PRELOAD cannot hold a path with spaces, so the library is found by name.
  output=$(timeout -k 2 90 env HEDDLE_WORKERS="$workers" LD_LIBRARY_PATH="$libdir" \
    LD_PRELOAD=libheddle.so "$program" </dev/null)
  status=$?
  if ((status != 0)) || [[ ${output##*$'\n'} != ok ]]; then
    printf '%s\nFailed with HEDDLE_WORKERS=%s: exit status %s\n' "$output" "$workers" "$status"
    exit 1
  fi
done
