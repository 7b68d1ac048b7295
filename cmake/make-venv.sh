#!/usr/bin/env bash
# A virtual environment over the system's Python, with what Debian lacks: nanobind, and the peers that tests compare with.
#   make-venv.sh FOLDER
set -euo pipefail
folder=$1
! cmp -s "$0" "$folder/recipe" || exit 0
"${CONDA_PREFIX:-/usr}/bin/python3" -m venv --system-site-packages "$folder"
# Their own needs would replace the NumPy that the system's other packages were built for.
"$folder/bin/pip" install --quiet --disable-pip-version-check --no-deps nanobind==3.1.0 ducc0==0.42.0 lenstronomy==1.14.2 pyxdg==0.28
cp "$0" "$folder/recipe"
