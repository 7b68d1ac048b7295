#!/usr/bin/env bash
# Installs the wheel and the .deb as users would, and runs every domain from each.
#   check.sh BUILD_FOLDER
# The wheel is pip's build of this repository's last commit, which is also what `pip install git+…` installs.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export STARTILE_MODELS=$work/models PIP_DISABLE_PIP_VERSION_CHECK=1
unset PYTHONPATH

/usr/bin/python3 -m venv venv
venv/bin/pip wheel --quiet --no-deps -w wheels --config-settings cmake.define.STARTILE_FLAVOUR=cpu "git+file://$root"
venv/bin/pip install --quiet wheels/*.whl
venv/bin/python "$root/tests/packages/every_domain.py" venv/bin/startile
echo "The wheel works: $(cd wheels && du -h -- *.whl)"

"$root/cmake/install-packages.sh" deb
cpack --config "$build/CPackConfig.cmake" -B deb >/dev/null
if [ "$(id -u)" = 0 ] && ! dpkg-query -W startile >/dev/null 2>&1; then
  trap 'dpkg --purge startile >/dev/null; rm -rf "$work"' EXIT
  dpkg --install deb/*.deb >/dev/null
  /usr/bin/python3 -B "$root/tests/packages/every_domain.py" /usr/bin/startile
else
  dpkg --extract deb/*.deb unpacked
  PYTHONPATH=unpacked/usr/lib/python3/dist-packages /usr/bin/python3 "$root/tests/packages/every_domain.py" unpacked/usr/bin/startile
fi
echo "The .deb works: $(cd deb && du -h -- *.deb)"
