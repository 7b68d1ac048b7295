"""Writes the compile commands for clang-tidy, one for each source file, to BUILD_FOLDER/lint.

python3 lint-commands.py BUILD_FOLDER
"""

import json
import re
import sys
from pathlib import Path

build = Path(sys.argv[1]).resolve()
commands = []
for entry in json.loads((build / "compile_commands.json").read_text()):
    # clang cannot read GCC's precompiled headers, and without them it also finds the includes that a file lacks.
    # Nor does clang know the warning that a unity build turns off.
    command = re.sub(r" -Winvalid-pch -include \S*cmake_pch\.hxx| -Wno-subobject-linkage", "", entry["command"])
    unit = Path(entry["file"])
    is_group = unit.resolve().is_relative_to(build / "unity")
    for file in re.findall(r'#include "(.*)"', unit.read_text()) if is_group else [str(unit)]:
        commands.append({"directory": entry["directory"], "file": file, "command": command.replace(str(unit), file)})
(build / "lint").mkdir(exist_ok=True)
(build / "lint" / "compile_commands.json").write_text(json.dumps(commands, indent=1))
