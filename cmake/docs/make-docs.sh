#!/usr/bin/env bash
# Writes the C++ reference to BUILD_FOLDER/docs/cpp, and the Python one to BUILD_FOLDER/docs/python.
# The build folder must hold the virtual environment and the built Python package, which pdoc imports.
#   make-docs.sh BUILD_FOLDER
set -euo pipefail
build=$(realpath "$1")
cd "$(dirname "$0")/../.."
out=$build/docs
rm -rf "$out"
mkdir "$out"

# The public headers are those that cmake/Install.cmake starts from, and the C interface.
headers=(runtime/*.hpp tasks/*.hpp tasks/*/*.hpp apps/c/*.h)
STARTILE_HEADERS="${headers[*]}" STARTILE_DOCS=$out doxygen cmake/docs/Doxyfile

"$build/venv/bin/python3" -m pip install --quiet --disable-pip-version-check pdoc==16.0.0
PYTHONPATH=$build/python "$build/venv/bin/python3" -B -m pdoc startile --no-show-source \
  --template-directory cmake/docs --output-directory "$out/python"

echo "Open $out/cpp/index.html for C++, and $out/python/index.html for Python."
