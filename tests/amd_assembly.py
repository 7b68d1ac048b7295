"""Checks the assembly that a build of the hip flavour makes for AMD's cards, since no such card runs the tests.

    amd_assembly.py BUILD_FOLDER

Every GPU source of the program is compiled again, with the build's own command, for each of the build's targets. The
compiler must give no warning, floating-point atomics must be the hardware's, and no team may be under 64 threads.
"""

import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TARGET_FLAG = "--offload-arch="
# The MI100 has no atomic add for doubles, and Radeons lack some of them too.
SWAP_LOOPS = {"gfx908": r"atomic_cmpswap\b", "gfx90a": r"atomic_cmpswap", "gfx942": r"atomic_cmpswap"}


def compilations(build):
    """The source, the target, and a command that prints the assembly."""
    commands = subprocess.check_output(["ninja", "-C", build, "-t", "commands", "startile"], text=True)
    for command in re.split(r"\n| && ", commands):
        if TARGET_FLAG not in command:
            continue
        words = shlex.split(command)
        flags = [word for word in words[: words.index("-MD")] if not word.startswith(TARGET_FLAG)]
        source = words[words.index("-c") + 1]
        assembly = ["-Wno-unused-command-line-argument", "--cuda-device-only", "-S", source, "-o", "-"]
        for word in words:
            if word.startswith(TARGET_FLAG):
                yield Path(source), word.removeprefix(TARGET_FLAG), [*flags, word, *assembly]


def faults_of(source, target, command):
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        return [result.stderr]
    faults = [line for line in result.stderr.splitlines() if "warning:" in line]
    assembly = result.stdout
    if target in SWAP_LOOPS and (loops := len(re.findall(SWAP_LOOPS[target], assembly))):
        faults.append(f"{loops} compare-and-swap loops")
    adds = len(re.findall(r"atomic_add_f(32|64)", assembly))
    if target in SWAP_LOOPS and source.parent.name == "radio" and adds == 0:
        faults.append("the gridders have no hardware atomic add")
    if any(int(threads) % 64 for threads in re.findall(r"\.max_flat_workgroup_size: (\d+)", assembly)):
        faults.append("a team does not fill its wavefronts")
    scratch = max(map(int, re.findall(r"\.private_segment_fixed_size: (\d+)", assembly)), default=0)
    name = f"{source.parent.name}/{source.name} for {target}"
    print(f"{name}: {adds} hardware atomic adds, and up to {scratch} bytes of scratch memory a thread", flush=True)
    return [f"{name}: {fault}" for fault in faults]


def main():
    jobs = list(compilations(sys.argv[1]))
    if not jobs:
        sys.exit(f"{sys.argv[1]} is not a build of the hip flavour")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        faults = [fault for found in pool.map(lambda job: faults_of(*job), jobs) for fault in found]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
