#!/usr/bin/env bash
# Installs from environment.yml, with this MPI, and runs a job of every domain from Python, the command and three ranks.
#   conda.sh openmpi|mpich [FOLDER]
# It needs micromamba. FOLDER keeps the environment and the build for another try.
set -euo pipefail
cd "$(dirname "$0")/../.."
checkout=$PWD
work=${2:-$(mktemp -d)}
[ $# -gt 1 ] || trap 'rm -rf "$work"' EXIT
mkdir -p "$work"

sed "s/- openmpi/- $1/" environment.yml >"$work/environment.yml"
[ -d "$work/env" ] || micromamba create -y -q -p "$work/env" -f "$work/environment.yml"
inside() { micromamba run -p "$work/env" "$@"; }
export XDG_CACHE_HOME=$work/cache OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
# Without the system's VkFFT, so that it is fetched.
inside make install FLAVOUR=cpu GPUS=all "BUILD=$work/build" "PREFIX=$work/env" CMAKE_FLAGS=-DCMAKE_IGNORE_PATH=/usr/include

# Only the C library may be the system's.
foreign=$(ldd "$work"/env/lib/libstartile*.so | grep '=>' | grep -vF "$work/env/" | grep -vE 'lib(c|m|dl|rt|pthread|util|resolv)\.so' || true)
[ -z "$foreign" ] || { echo "not from the environment: $foreign"; exit 1; }
mkdir -p "$work/jobs" && cd "$work/jobs"
inside python "$checkout/tests/packages/every_domain.py" startile
inside mpirun -n 3 startile devices --json | grep -q '"rank": 2'
inside mpirun -n 3 startile bench cluster-220 spiral-1k spiral-1k-predict s1-burst box512-host mixed --scale 0.01 --repeat 2
