#!/usr/bin/env python3
"""Builds the fuzzer in BUILD/fuzz, where its findings stay, and runs it on each parser from the tests' samples."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "apps"))
from samples import Sample, write_samples  # noqa: E402

FLAGS = """--devices cpu,opencl:0
--ops min,rms_exp,std,integral
--weights volume
--exp e=lnrho
--vector v=ux,ux,e
--curl c=ux,lnrho,ux
--dot d=c,v
--fields ux,c.x
--box 0:2,:,1:
--histogram 4
--range 1e-3:7
--log-bins 1
--spacing 1,2,3
--profile z
"""

WSCLEAN = """-j 2 -abs-mem 4 -name img -size 64 48 -scale 1.1asec -pol I,Q -field 0,1 -spws 0 -channel-range 1 7
-interval 0 4 -intervals-out 2 -weight briggs -0.3 -taper-gaussian 2 -niter 1k -mgain 0.9 -threshold 1mJy -auto-mask 4
-local-rms-method rms-with-min -channels-out 2 -join-channels -fit-spectral-pol 2 -link-polarizations i -multiscale
-multiscale-scales 0,4 -save-source-list -beam-shape 2 1amin 30deg -dd-psf-grid 1 1 --png a.png a.ms --devices=cpu"""


def write_seeds(folder, build):
    samples = write_samples(folder, ROOT / "apps" / "examples")
    (folder / "flags.txt").write_text(FLAGS)
    (folder / "wsclean.txt").write_text("\n".join(WSCLEAN.split()))
    for words in [
        "image a.uvfits -o sky --size 16 --scale 0.005rad --models store",
        "lens fit fit.par -o saved --starts 2 --chains 4 --best-only --models store",
        "sweep --repeat 2 --models store -o study -- reduce rho.npy",
    ]:
        subprocess.run([build / "startile", *words.split()], cwd=folder, check=True, capture_output=True)
    return samples + [
        Sample("flags", "flags.txt", "flags.txt", []),
        Sample("wsclean", "wsclean.txt", "wsclean.txt", []),
        Sample("model", "sky-dirty.fits", "sky-dirty.fits", []),
        Sample("checkpoint", "saved/checkpoint", "saved/checkpoint", []),
        Sample("store", "store/models.json", "store", []),
        Sample("sweep", "study/sweep.json", "study", []),
    ]


def fuzz(parser, samples, seeds, work, seconds):
    own = [sample for sample in samples if sample.parser == parser]
    corpus = work / "corpus" / parser
    corpus.mkdir(parents=True, exist_ok=True)
    for n, sample in enumerate(own):
        (corpus / f"seed-{n}").write_bytes(bytes([n]) + (seeds / sample.file).read_bytes())
    folder = shutil.copytree(seeds, seeds.with_name(parser))
    env = {
        "FUZZ_PARSER": parser,
        "FUZZ_FILES": json.dumps([[sample.file, sample.entry] for sample in own]),
        "ASAN_OPTIONS": "allocator_may_return_null=1",  # CFITSIO asks for what a header says, and takes a refusal.
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "PATH": os.environ["PATH"],
    }
    limits = [
        f"-max_total_time={seconds}",
        "-timeout=10",
        "-rss_limit_mb=2048",
        "-malloc_limit_mb=2000000000",
        "-max_len=30000",
    ]
    log = work / f"{parser}.log"
    with open(log, "w") as output:
        command = [work / "startile_fuzz", corpus, *limits, f"-artifact_prefix={work}/{parser}-"]
        code = subprocess.run(command, cwd=folder, env=env, stdout=output, stderr=output).returncode
    last = log.read_text(errors="replace").splitlines()[-1]
    print(f"{parser}: {last if code == 0 else f'a finding, in {log}'}", flush=True)
    return code == 0


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("build", type=lambda name: Path(name).resolve())
    options.add_argument("parsers", nargs="*", help="by default all")
    options.add_argument("--seconds", type=int, default=120, help="for each parser")
    given = options.parse_args()
    work = given.build / "fuzz"
    configure = ["cmake", "-S", Path(__file__).parent, "-B", work, "-G", "Ninja", "-DCMAKE_CXX_COMPILER=clang++"]
    subprocess.run([*configure, f"-DSTARTILE_BUILD={given.build}"], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", work, "-j", str(os.cpu_count())], check=True)
    # Every input is a file, and a disk would take most of the time.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        seeds = Path(folder) / "seeds"
        seeds.mkdir()
        samples = write_seeds(seeds, given.build)
        parsers = given.parsers or sorted({sample.parser for sample in samples})
        passed = list(pool.map(lambda parser: fuzz(parser, samples, seeds, work, given.seconds), parsers))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
