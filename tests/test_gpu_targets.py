"""The GPU targets that cmake/GpuTargets.cmake chooses, with stand-ins for the vendors' tools. Nothing is compiled."""

import os
import subprocess
from types import SimpleNamespace

import pytest
from conftest import ROOT

CUDA_12_4 = "50 52 60 61 70 72 75 80 86 87 89 90"
CUDA_12_8 = CUDA_12_4 + " 100 101 120"
CUDA_13 = "75 80 86 87 88 89 90 100 110 103 120 121"
ROCM_5 = "gfx906 gfx908 gfx90a gfx1030"
ROCM_6 = ROCM_5 + " gfx942 gfx1100"


@pytest.fixture
def choose(tmp_path):
    def tool(name, body):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    def run(flavour, known, cards, settings):
        """`cards` is None on a machine without a driver, where the vendor's tool fails."""
        listing = "echo 'The driver is not loaded.'; exit 9" if cards is None else f"printf '%s\\n' {cards}"
        if flavour == "cuda":
            tool("nvcc", f"printf 'sm_%s\\n' {known}")
            tool("nvidia-smi", listing)
            call = f'startile_cuda_targets("{tmp_path}/nvcc" built ptx)\nlist(APPEND built "PTX ${{ptx}}")'
        else:
            tool("hipcc", f'for target in {known}; do [ "$1" = --offload-arch=$target ] && exit 0; done; exit 1')
            tool("rocm_agent_enumerator", listing)
            call = f'startile_hip_targets("{tmp_path}/hipcc" built)'
        script = tmp_path / "choose.cmake"
        script.write_text(
            f'cmake_minimum_required(VERSION 3.21)\ninclude("{ROOT}/cmake/GpuTargets.cmake")\n{call}\n'
            'message(STATUS "built: ${built}")\n'
        )
        command = ["cmake", *(f"-DSTARTILE_{setting}" for setting in settings.split()), "-P", script]
        env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        built = result.stdout.partition("built: ")[2].strip().replace(";", " ")
        return SimpleNamespace(built=built, complaint=" ".join(result.stderr.split()))

    return run


@pytest.mark.parametrize(
    ("flavour", "known", "cards", "settings", "built"),
    [
        ("cuda", CUDA_13, "9.0 9.0", "", "90 PTX 90"),
        ("cuda", CUDA_13, "12.0 8.0 10.3", "", "80 103 120 PTX 80"),
        ("cuda", CUDA_12_8, "7.0", "", "70 PTX 70"),
        ("cuda", CUDA_12_4, "10.0", "", "90 PTX 90"),
        ("cuda", CUDA_13, None, "", "80 PTX 80"),
        ("cuda", CUDA_12_8, "", "", "80 PTX 80"),
        ("cuda", CUDA_13, "9.0", "GPUS=all", "75 80 86 90 100 120 PTX 75"),
        ("cuda", CUDA_12_8, None, "GPUS=all", "70 75 80 86 90 100 120 PTX 70"),
        ("cuda", CUDA_12_4, None, "CUDA_ARCHITECTURES=all", "70 75 80 86 90 PTX 70"),
        ("cuda", CUDA_13, "8.6", "CUDA_ARCHITECTURES=80;90a", "80 90a PTX 75"),
        ("cuda", CUDA_13, "8.6", "GPUS=all CUDA_ARCHITECTURES=90 CUDA_PTX=90", "90 PTX 90"),
        ("hip", ROCM_6, "gfx000 gfx942 gfx942 gfx1100", "", "gfx942 gfx1100"),
        ("hip", ROCM_6, "gfx000", "", "gfx90a"),
        ("hip", ROCM_5, None, "", "gfx90a"),
        ("hip", ROCM_6, "gfx1100", "GPUS=all", "gfx908 gfx90a gfx942"),
        ("hip", ROCM_5, None, "HIP_ARCHITECTURES=all", "gfx908 gfx90a"),
        ("hip", ROCM_6, "gfx90a", "HIP_ARCHITECTURES=gfx906;gfx942", "gfx906 gfx942"),
    ],
)
def test_the_targets_follow_the_cards_and_the_compiler(choose, flavour, known, cards, settings, built):
    assert choose(flavour, known, cards, settings) == SimpleNamespace(built=built, complaint="")


@pytest.mark.parametrize(
    ("flavour", "known", "cards", "settings", "built", "naming"),
    [
        ("cuda", CUDA_13, "7.0 8.0", "", "80 PTX 80", "Use CUDA 12"),
        ("cuda", CUDA_12_8, "6.0", "", "80 PTX 80", "need 7.0"),
        ("cuda", CUDA_13, None, "CUDA_ARCHITECTURES=70", "", "'70' cannot be built"),
        ("cuda", CUDA_13, None, "CUDA_PTX=sm_80", "", "'sm_80' cannot be built"),
        ("cuda", CUDA_13, None, "GPUS=90", "", "native or all"),
        ("hip", ROCM_5, "gfx942 gfx908", "", "gfx908", "gfx942 is left out"),
        ("hip", ROCM_5, None, "HIP_ARCHITECTURES=gfx90a;gfx942", "", "cannot compile for gfx942"),
    ],
)
def test_a_target_that_cannot_be_built_is_named(choose, flavour, known, cards, settings, built, naming):
    result = choose(flavour, known, cards, settings)
    assert result.built == built
    assert naming in result.complaint
