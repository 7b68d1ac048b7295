#!/usr/bin/env bash
# The device tests of a cuda build under NVIDIA's compute-sanitizer, one process for each test and core.
#   sanitize-gpu.sh PATH/TO/startile_tests memcheck|racecheck [GTEST_FILTER]
set -euo pipefail
export tests=$1 tool=$2
check() {
  local log kernels=()
  # A race lies within one kernel, so cuFFT's are left out.
  [[ $tool != racecheck ]] || kernels=(--kernel-name kns=startile)
  # The program probes for what a driver lacks, so a failed call is no finding.
  log=$(compute-sanitizer --tool "$tool" --error-exitcode 99 --report-api-errors no "${kernels[@]}" \
    "$tests" --gtest_brief=1 "--gtest_filter=$1" --devices cuda --threads 1 2>&1) || {
    printf 'FAILED %s\n%s\n' "$1" "$log"
    return 1
  }
  echo "passed $1 in $SECONDS s"
}
export -f check
"$tests" --gtest_list_tests "--gtest_filter=${3:-*OnDevices.*}" |
  awk '/^[^ ]/ { suite = $1 } /^ / { print suite $1 }' | xargs -n 1 -P "$(nproc)" bash -c 'check "$0"'
