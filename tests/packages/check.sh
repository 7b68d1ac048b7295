#!/usr/bin/env bash
# Installs the wheel and the .deb as users would, and runs every domain from each.
#   check.sh BUILD_FOLDER
# pip builds this repository's last commit once: `pip install git+…` leaves its wheel in the cache.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export STARTILE_MODELS=$work/models PIP_DISABLE_PIP_VERSION_CHECK=1
unset PYTHONPATH

try_pip() {
  /usr/bin/python3 -m venv --clear venv
  venv/bin/pip install --quiet --cache-dir cache --config-settings cmake.define.STARTILE_FLAVOUR=cpu "$1"
  venv/bin/python "$root/tests/packages/every_domain.py" venv/bin/startile
}
try_pip "git+file://$root@$(git -C "$root" rev-parse HEAD)"
echo "pip install git+file:// works"
wheel=$(find cache -name 'startile-*.whl')
try_pip "$wheel"
echo "The wheel works: $(du -h "$wheel" | cut -f1)"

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
