"""The radio steps of the demo, and the script that compares wide-band imaging with WSClean's."""

import json
import math
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from radio_data import pixels

NOISE_JY = 0.5  # Of each sample, in apps/examples/observe.cpp.


def run_demo_step(startile, command):
    script = (ROOT / "apps" / "examples" / "demo.sh").read_text().replace("\\\n", "").replace("$out/", "")
    subprocess.run([Path(startile.path).with_name("startile_observe"), startile.folder / "galaxy.binMS"], check=True)
    return startile.ok(*shlex.split(re.search(rf"^show ({command} .*)", script, re.MULTILINE)[1]))


def test_the_demos_residual_is_noise(st, startile):
    run_demo_step(startile, "image")
    data = st.radio.read(startile.folder / "galaxy.binMS")
    [window] = st.radio.weigh(data, st.radio.Weighting("briggs", 1), size=512, scale=math.radians(4 / 3600))
    weights = window.weights.astype(float)
    noise = NOISE_JY * np.linalg.norm(weights) / weights.sum()
    residual, image = (pixels(startile.folder / f"galaxy-MFS-{kind}.fits") for kind in ["residual", "image"])
    on_galaxy = residual[image > 10 * noise]
    assert len(on_galaxy) > 5000 and np.sqrt(np.mean(on_galaxy**2)) < noise
    assert residual.std() == pytest.approx(noise, rel=0.05) and np.abs(residual).max() < 5 * noise
    low, high = (pixels(startile.folder / f"galaxy-{k:04}-model.fits").sum() for k in (0, 3))
    assert -1.2 < math.log(high / low) / math.log(1.525 / 1.225) < -0.9  # The lobes hold most of the flux.


def test_the_demos_wsclean_line_lists_the_galaxy(startile):
    assert "warning" not in run_demo_step(startile, "wsclean").stderr
    rows = [line.split(",") for line in (startile.folder / "lobes-sources.txt").read_text().splitlines()[1:]]
    assert sum(float(row[4]) for row in rows) == pytest.approx(18.3, rel=0.05)


def test_the_peer_script_runs_without_wsclean(startile):
    script = [sys.executable, "-B", ROOT / "apps" / "bench" / "radio_peer.py", "wideband", "--startile", startile.path]
    found = json.loads(
        subprocess.check_output([*script, "--scale", "0.07", "--runs", "1"], env={**startile.env, "PATH": ""})
    )
    own = found["startile"]
    assert "wsclean" not in found and found["sky"]["samples"] == 2016 * 16
    assert own["flux"] == pytest.approx(found["sky"]["flux"], rel=0.1)
    assert 1 < own["residual_rms"] * math.sqrt(found["sky"]["samples"]) < 2.5  # Briggs's weights raise the noise.
    assert own["seconds"] > 0 and own["peak_mib"] > 0 and own["components"] > own["major_cycles"] > 1
