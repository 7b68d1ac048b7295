#!/usr/bin/env bash
# The device tests on a real GPU, which CI does not have.
#   on-gpu.sh PATH/TO/startile_tests cuda|hip [opencl]
set -uo pipefail
tests=$1
gpu=$2
shift 2
failed=0
check() {
  echo "== $*"
  "$@" || failed=$((failed + 1))
}
on_devices=("$tests" --gtest_brief=1 '--gtest_filter=*OnDevices.*')
for devices in "$gpu" "cpu,$gpu" "$@"; do check "${on_devices[@]}" --devices "$devices"; done
check mpirun -n 4 --oversubscribe --bind-to none "${on_devices[@]}" --devices "cpu,$gpu"
check "$tests" --gtest_brief=1 '--gtest_filter=GpuFault.*' --devices "$gpu"
cache=$(mktemp -d)
trap 'rm -rf "$cache"' EXIT
for devices in cpu "$gpu"; do
  check env "XDG_CACHE_HOME=$cache/$devices" "$tests" --gtest_brief=1 '--gtest_filter=GpuGuest.*' --devices "$devices"
done
echo "$failed configurations failed"
[ "$failed" = 0 ]
