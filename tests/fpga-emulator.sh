#!/usr/bin/env bash
# Runs all the FPGA tests on Intel's FPGA emulator, with Intel's attributes on, from source and from a binary.
#   fpga-emulator.sh BUILD_FOLDER
# The emulator comes from PyPI, and is installed once into the build cache.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)

version=2025.0.5
emulator=${STARTILE_BUILD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/startile-build}/intel-fpga-emulator-$version
if [ ! -e "$emulator/vendors/emulator.icd" ]; then
  python3 -m venv --clear "$emulator"
  "$emulator/bin/pip" install --quiet --disable-pip-version-check --no-compile \
    "intel-opencl-fpga-emu-rt==$version" "intel-opencl-rt==$version" "intel-cmplr-lib-rt==$version"
  mkdir "$emulator/vendors"
  echo "$emulator/lib/libintelocl_emu.so" >"$emulator/vendors/emulator.icd"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export OCL_ICD_VENDORS=$emulator/vendors LD_LIBRARY_PATH=$emulator/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export XDG_CACHE_HOME=$work/cache STARTILE=$build/startile STARTILE_FPGA=fpga
export OMPI_MCA_rmaps_base_oversubscribe=1
# On a processor that the emulator does not know, its compiler would abort on the SAR kernel.
export CL_CONFIG_CPU_TARGET_ARCH=core-avx2

stage() {
  local start=$SECONDS
  "${@:2}"
  echo "$1: $((SECONDS - start)) s"
}

# Each exported source gets a check at its end, so the bitstream is built only if Intel's attributes were on.
"$STARTILE" fpga export -o "$work" >/dev/null
for source in "$work"/*.cl; do printf '\n#ifndef ST_INTEL\n#error The attributes are off.\n#endif\n' >>"$source"; done
stage "Compiling the bitstream" "$STARTILE" fpga compile "$work"/*.cl --devices fpga -o "$work/all.bin"

on_devices=("$build/startile_tests" --gtest_brief=1 '--gtest_filter=*OnDevices.*' --devices fpga)
stage "The kernels from source" "${on_devices[@]}"
stage "The kernels from the binary" "${on_devices[@]}" --bitstream "$work/all.bin"
stage "The commands" "$build/venv/bin/python3" -B -m pytest -q -rs -p no:cacheprovider "$root/tests/apps/test_fpga.py"
