"""A fit's seeds and checkpoints, and what it does to the files in its folder."""

import json
import shutil
import signal
import subprocess
import time

import pytest
from conftest import ROOT
from lens_mocks import IMAGES, QUICK, read_bayes, write_small_fit

WORDS = ["lens", "fit", "in.par", *QUICK]
CPU = ["--devices", "cpu"]


@pytest.fixture(autouse=True)
def model(startile):
    write_small_fit(startile, image={"z_m_limit": "1 2.1 1 1.5 6 0.1"})


def contents(startile, folder):
    files = {path.name: path.read_bytes() for path in (startile.folder / folder).iterdir()}
    return files | {"fit.json": json.loads(files["fit.json"]) | {"resumed": None}}


def test_the_same_bytes_for_any_threads_ranks_and_tiles(startile):
    startile.ok(*WORDS, *CPU, "-o", "a")
    expected = contents(startile, "a")
    for n, (flags, ranks) in enumerate([(["--threads", 1], None), (["--tile", 4, "--sched", "lws"], None), ([], 3)]):
        startile.ok(*WORDS, *CPU, "-o", f"b{n}", *flags, ranks=ranks)
        assert contents(startile, f"b{n}") == expected, flags
    startile.ok(*WORDS, *CPU, "-o", "c", "--seed", 2)
    assert contents(startile, "c")["bayes.dat"] != expected["bayes.dat"]


def test_a_fit_out_of_time_says_so_and_goes_on_to_the_same_bytes(startile):
    startile.ok(*WORDS, *CPU, "-o", "a")
    startile.ok(*WORDS, *CPU, "-o", "b", "--best-only")
    for _ in range(6):
        result = startile.run(*WORDS, *CPU, "-o", "b", "--max-seconds", 0)
        assert result.returncode == 3 and result.stderr.count("\n") == 1
        assert "not converged" in result.stderr and "ESS" in result.stderr and "best model" in result.stdout
    files = contents(startile, "b")
    assert set(files) == set(contents(startile, "a")) - {"bayes.dat"} | {"bayes-unconverged.dat"}
    assert not files["fit.json"]["converged"] and len(read_bayes(startile.folder / "b/bayes-unconverged.dat")) == 7
    startile.ok(*WORDS, *CPU, "-o", "b", ranks=2)
    assert contents(startile, "b") == contents(startile, "a")
    assert json.loads((startile.folder / "b/fit.json").read_text())["resumed"]


def test_a_larger_ess_extends_the_chain_and_a_kill_loses_nothing(startile):
    longer = [*WORDS, *CPU, "--ess", 1500]
    startile.ok(*longer, "-o", "a")
    startile.ok(*WORDS, *CPU, "-o", "b")
    short = contents(startile, "b")
    command = startile.command(*longer, "-o", "b", "--checkpoint-seconds", 0)
    with subprocess.Popen(command, cwd=startile.folder, env=startile.env) as process:
        while (startile.folder / "b/checkpoint").stat().st_size <= len(short["checkpoint"]) and process.poll() is None:
            time.sleep(0.001)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert (startile.folder / "b/bayes.dat").read_bytes() == short["bayes.dat"]
    startile.ok(*longer, "-o", "b")
    assert contents(startile, "b") == contents(startile, "a")


def test_a_checkpoint_goes_on_on_another_back_end(startile, workers):
    assert startile.run(*WORDS, *CPU, "--simd", "scalar", "-o", "a", "--max-seconds", 0).returncode == 3
    startile.ok(*WORDS, "-o", "a", *workers.flags, ranks=workers.ranks)
    assert json.loads((startile.folder / "a/fit.json").read_text())["resumed"]


def test_the_checkpoint_of_another_fit_is_refused(startile):
    startile.ok(*WORDS, *CPU, "-o", "a")
    before = contents(startile, "a")
    for flags in [["--seed", 2], ["--chains", 7], ["--starts", 9], ["--forme", 0], ["--sigpos", 1], ["--distinct"]]:
        startile.refuses(*WORDS, "-o", "a", *flags, naming=["a/checkpoint", flags[0], "--restart"])
    startile.write("arcs.cat", IMAGES.replace("0.41", "0.42"))
    startile.refuses(*WORDS, "-o", "a", naming=["has changed", "--restart"])
    assert contents(startile, "a") == before
    startile.ok(*WORDS, *CPU, "-o", "a", "--restart")
    assert contents(startile, "a")["bayes.dat"] != before["bayes.dat"]


def test_a_damaged_or_later_checkpoint_is_refused(startile):
    startile.ok(*WORDS, *CPU, "-o", "a", "--best-only")
    path = startile.folder / "a/checkpoint"
    whole = path.read_bytes()
    for changed, naming in [
        (whole[:-1], "damaged"),
        (whole[:-9] + bytes(9), "damaged"),
        (whole.replace(b"checkpoint 1", b"checkpoint 2", 1), "later version"),
        (b"notes", "not a fit's checkpoint"),
    ]:
        path.write_bytes(changed)
        startile.refuses(*WORDS, "-o", "a", naming=naming)
    startile.refuses(*WORDS, "-o", "a", "--restart", naming="not a fit's checkpoint")


def test_a_checkpoint_of_version_1_resumes(startile):
    shutil.copytree(ROOT / "tests" / "apps" / "lens" / "checkpoint-1", startile.folder, dirs_exist_ok=True)
    startile.ok(*WORDS, *CPU, "-o", ".")
    summary = json.loads((startile.folder / "fit.json").read_text())
    assert summary["resumed"] and summary["converged"]
    assert summary["parameters"][2]["mean"] == pytest.approx(700, abs=15)


def test_files_that_a_user_made_or_edited_are_never_replaced(startile):
    startile.ok(*WORDS, *CPU, "-o", "a")
    before = contents(startile, "a")
    for name in ["bestopt.par", "corner.png", "corner-2.png"]:
        startile.write(f"a/{name}", before.get(name, b"") + b"# mine")
        startile.refuses(*WORDS, "-o", "a/", naming=name)
        (startile.folder / "a" / name).unlink()
    assert "bayes.dat is removed" in startile.ok(*WORDS, *CPU, "-o", "a", "--best-only").stderr
    startile.ok(*WORDS, *CPU, "-o", "a")
    assert contents(startile, "a") == before
    startile.refuses("lens", "fit", "a/bestopt.par", "-o", "a", naming="another folder")


def test_lenstools_own_results_are_never_replaced(startile, lens_data):
    for name in ["best.par", "bestopt.par", "bayes.dat", "chires.dat"]:
        shutil.copy(lens_data / "macs1149" / name, startile.folder)
        startile.refuses(*WORDS, "-o", ".", "--restart", naming=name)
        (startile.folder / name).unlink()
