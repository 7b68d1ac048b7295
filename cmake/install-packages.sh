#!/usr/bin/env bash
# Installs the Debian packages that are missing for some purposes: build, test, docs, lint, fuzz, deb, hip.
set -euo pipefail
packages=()
for purpose in "$@"; do
  case $purpose in
  build)
    packages+=(g++ make cmake ninja-build pkg-config libopenmpi-dev openmpi-bin libhwloc-dev ocl-icd-opencl-dev
      libhwy-dev libfmt-dev nlohmann-json3-dev libcli11-dev libgtest-dev libfftw3-dev libvkfft-dev
      casacore-dev casacore-data libcfitsio-dev libpugixml-dev libhdf5-dev libdeflate-dev libgdal-dev libicu-dev
      libeigen3-dev libcairo2-dev fonts-dejavu-core)
    ;;
  test)
    packages+=(pocl-opencl-icd python3-pytest python3-pytest-xdist python3-numpy python3-astropy python3-casacore wsclean
      python3-h5py gdal-bin gfortran chromium iproute2 python3-dev python3-venv python3-scipy python3-numba
      python3-mpi4py)
    ;;
  docs) packages+=(doxygen python3-dev python3-venv python3-numpy) ;;
  lint) packages+=(git clang-format clang-tidy-22 python3-venv) ;;
  fuzz) packages+=(clang libclang-rt-dev) ;;
  deb) packages+=(dpkg-dev file) ;;
  hip) command -v hipcc >/dev/null || packages+=(hipcc libamdhip64-dev rocm-device-libs) ;;
  esac
done

# Elsewhere, CMake names what it does not find.
command -v dpkg-query >/dev/null || exit 0
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
done
if [ ${#missing[@]} = 0 ]; then
  # StarPU's source comes through apt, which needs its lists to name a mirror.
  [ -n "$(apt-get indextargets)" ] || [ ${#as_root[@]} != 0 ] || apt-get update -qq || true
  exit 0
fi

echo "Installing the missing packages: ${missing[*]}"
if [ ${#as_root[@]} != 0 ] && ! command -v sudo >/dev/null; then
  echo "That needs root, and there is no sudo. To build with libraries of your own, see docs/install.md." >&2
  exit 1
fi
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
