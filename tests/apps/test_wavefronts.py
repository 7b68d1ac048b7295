"""The gridders fill the wavefront that an OpenCL device reports. CTest's opencl-wavefronts-of-64 checks their sums."""

import pytest
from opencl_calls import logged_calls
from radio_data import Data


@pytest.mark.parametrize(("method", "kernels"), [("wstack", {"grid", "degrid"}), ("wproj", {"project"})])
@pytest.mark.parametrize("width", ["32", "64"])
def test_a_team_is_one_wavefront(startile, method, kernels, width):
    Data.random([([1.2e9, 1.1e9], "XX YY")]).write_ms(startile.folder / "a.ms")
    words = ["image", "a.ms", "-o", "sky", "--size", 32, "--scale", "0.005rad", "--niter", 2, "--method", method]
    calls = logged_calls(startile, *words, "--devices", "opencl", env={"OPENCL_WAVEFRONT": width})
    teams = {(call[1], call[2]) for call in calls if call[0] == "launch" and call[1] in kernels}
    assert teams == {(kernel, width) for kernel in kernels}
