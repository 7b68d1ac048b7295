"""Says which system package a missing library comes from."""

from __future__ import annotations

_PACKAGES = {
    "libOpenCL": "an OpenCL loader (Debian's ocl-icd-libopencl1)",
    "libamdhip64": "ROCm's HIP runtime (Debian's libamdhip64-dev)",
    "libcudart": "the CUDA toolkit",
    "libcufft": "the CUDA toolkit",
    "libfftw3": "FFTW (Debian's libfftw3-dev)",
    "libfmt": "fmt (Debian's libfmt-dev)",
    "libhwloc": "hwloc (Debian's libhwloc-dev)",
    "libhwy": "Highway (Debian's libhwy-dev)",
    "libicu": "ICU (Debian's libicu-dev)",
    "libmpi": "the MPI that it was built with (Debian's openmpi-bin or mpich)",
    "libpugixml": "pugixml (Debian's libpugixml-dev)",
}


def explained(loader_error: Exception) -> str:
    words = str(loader_error)
    package = next((name for stem, name in _PACKAGES.items() if words.startswith(stem)), None)
    return f"startile needs {package}: {words}" if package else f"startile does not load: {words}"
