"""A run beside other runs, live or killed, and with standard streams, signals, launchers or limits that are unusual."""

import fcntl
import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
from functools import partial

import h5py
import numpy as np
import pytest
from conftest import unsanitized
from faults import paused, started, tree
from jobs import report_of, write_inputs
from radio_data import Data, error, pixels

CPU = ["--devices", "cpu"]
HIDDEN = ".startile-work.tmp"


@pytest.fixture
def jobs(startile, example):
    return write_inputs(startile, example)


@pytest.fixture
def maps(example):
    return ["lens", "maps", example, "-o", "m", "--zs", 2, "--size", 16, *CPU]


def litter(folder):
    return sorted(path for top in folder.rglob(".startile*") for path in [top, *top.rglob("*")])


def run_with(startile, fault, words):
    with started(startile, fault, words) as run:
        return run.end(60)


@pytest.mark.parametrize("locks", ["", "absent", "unseen"])
def test_a_second_run_on_an_output_is_refused(startile, maps, locks):
    startile.env["FAULT_LOCKS"] = locks
    with paused(startile, [*maps, "--maps", "kappa,mu"]) as first:
        before = litter(startile.folder)
        second = run_with(startile, "", [*maps, "--maps", "alphax,mu"])
        assert (second.code, second.stderr.count("\n")) == (2, 1) and "another run is writing m-mu" in second.stderr
        assert run_with(startile, "", [*maps, "--maps", "alphay"]).code == 0
        assert litter(startile.folder) == before
        first.resume()
        assert first.end(60).code == 0
    assert sorted(os.listdir(startile.folder)) == ["m-alphay.fits", "m-kappa.fits", "m-mu.fits"]


def test_a_second_predict_is_refused_without_locks(startile, jobs):
    startile.env["FAULT_LOCKS"] = "unseen"
    with paused(startile, [*jobs["predict"], *CPU], fault="hold 2") as first:
        second = run_with(startile, "", [*jobs["predict"], *CPU])
        assert second.code == 2 and "another run is writing b.ms" in second.stderr
        first.resume()
        assert first.end(60).code == 0


def test_a_run_that_missed_another_s_claim_drops_its_files(startile, maps):
    """The other run's files come from another folder, as they would from a host whose claims cannot be judged."""
    (startile.folder / "other").mkdir()
    startile.ok(*maps, "--zs", 3, "-o", "other/m", "--maps", "mu")
    with paused(startile, maps) as run:
        (startile.folder / "other/m-mu.fits").rename(startile.folder / "m-mu.fits")
        before = startile.files()
        run.resume()
        result = run.end(60)
    assert result.code == 2 and "another run wrote m-mu.fits" in result.stderr
    assert startile.files() == before and not litter(startile.folder)


def test_a_run_waits_while_another_renames(startile, maps):
    with paused(startile, maps) as run:
        (startile.folder / HIDDEN / "renaming").touch()
        run.resume()
        with pytest.raises(subprocess.TimeoutExpired):
            run.end(0.5)
        assert startile.files() == {}
        (startile.folder / HIDDEN / "renaming").unlink()
        assert run.end(60).code == 0
    assert not litter(startile.folder)


def run_unshared(startile, flags, script, words):
    """Runs a shell script in a user namespace, with the command as its arguments."""
    if subprocess.run(["unshare", flags, "true"], capture_output=True).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    options = {"cwd": startile.folder, "env": startile.env, "capture_output": True, "text": True, "timeout": 20}
    return subprocess.run(["unshare", flags, "sh", "-c", script, "sh", *startile.command(*words)], **options)


def test_outputs_may_reach_one_folder_by_two_paths(startile, maps):
    for name in ["data", "bound"]:
        (startile.folder / name).mkdir()
    words = [*maps, "-o", "data/m", "--maps", "mu", "--report", "bound/r.json"]
    result = run_unshared(startile, "-rm", 'mount --bind data bound && exec "$@"', words)
    assert result.returncode == 0, result.stderr
    assert sorted(os.listdir(startile.folder / "data")) == ["m-mu.fits", "r.json"]


def test_a_hidden_folder_that_cannot_be_written_does_not_block_a_run(startile, maps):
    """Another user's killed run may leave such a folder. In the namespace even root must obey the mode."""
    (startile.folder / HIDDEN).mkdir(mode=0o555)
    result = run_unshared(startile, "-U", 'exec "$@"', [*maps, "--maps", "mu"])
    assert result.returncode == 0, result.stderr
    assert sorted(os.listdir(startile.folder)) == [HIDDEN, "m-mu.fits"]


def kill(startile, words, ranks=None, fault="pause 1"):
    with paused(startile, words, ranks, fault) as run:
        for rank in range(ranks or 1):
            os.kill(run.pid(rank), signal.SIGKILL)
        run.end(20)


@pytest.mark.parametrize(("ranks", "locks", "mode"), [(None, "", 0o755), (2, "", 0o1777), (None, "absent", 0o755)])
def test_the_next_run_removes_a_killed_run_s_files(startile, maps, ranks, locks, mode):
    startile.folder.chmod(mode)
    startile.env["FAULT_LOCKS"] = locks
    kill(startile, maps, ranks)
    assert litter(startile.folder)
    assert run_with(startile, "", [*maps, "-o", "another"]).code == 0
    assert not litter(startile.folder)


def test_the_next_run_removes_a_killed_run_s_scratch_folder(startile, maps):
    words = ["sweep", "--repeat", 1, "-o", "out", "--", *maps]
    assert startile.run(words[0], "--launcher", "sh -c 'kill -KILL $PPID'", *words[1:]).returncode == -signal.SIGKILL
    assert any(path.is_dir() for path in (startile.folder / "out" / HIDDEN).iterdir())
    startile.ok(*words)
    assert not litter(startile.folder)


def test_the_next_predict_removes_a_killed_one_s_column(startile, jobs):
    folder = startile.folder
    startile.ok(*(word.replace("b.ms", "a.ms") for word in jobs["predict"]), *CPU)
    kill(startile, [*jobs["predict"], *CPU], fault="hold 2")
    (folder / "b.ms/table.f77_TSM1").write_text("as from a run that was killed before the set got more columns")
    startile.ok(*jobs["predict"], *CPU)
    assert tree(folder / "b.ms").keys() == tree(folder / "a.ms").keys()


@pytest.mark.parametrize("state", ["running", "ended", "its locks are local"])
def test_the_files_of_a_run_on_another_host_are_removed_only_if_it_has_ended(startile, maps, state):
    kill(startile, maps)
    for path in list((startile.folder / HIDDEN).iterdir()):
        path.rename(path.with_name("0" * 16 + path.name[16:]))  # The name starts with the host's boot.
    before = litter(startile.folder)
    with next(path for path in before[1:] if "_" not in path.name).open("r+") as owner:
        if os.fstat(owner.fileno()).st_size != 2:
            pytest.skip("this file system is not known to share its locks between hosts")
        if state == "running":
            fcntl.lockf(owner, fcntl.LOCK_EX)
        if state == "its locks are local":
            owner.truncate(1)
        assert startile.run(*maps).returncode == (2 if state == "running" else 0)
    assert litter(startile.folder) == ([] if state == "ended" else before)


def shell(startile, words, ending, ranks=None):
    script = f"{shlex.join(startile.command(*words, *CPU, ranks=ranks))} {ending}"
    options = {"cwd": startile.folder, "env": startile.env, "capture_output": True, "text": True, "timeout": 120}
    return subprocess.run(["bash", "-c", script], **options)


@pytest.mark.parametrize("closed", ["2>&-", ">&-", "<&- >&- 2>&-"])
def test_a_closed_stream_does_not_become_a_file(startile, jobs, closed):
    commands = [[*jobs[name], "--log", "--report", "r.json"] for name in ["maps", "resample", "points"]]
    for words in commands:
        startile.ok(*words, *CPU)
    before = startile.files()
    for words in commands:
        assert shell(startile, words, closed).returncode == 0
        assert json.loads(startile.files()["r.json"])["schema"] == 1
    assert startile.files() | {"r.json": 0} == before | {"r.json": 0}


@pytest.mark.parametrize("stdout", ["closed pipe", "/dev/full"])
def test_the_files_are_written_whatever_happens_to_stdout(startile, jobs, example, stdout):
    startile.write("jobs.txt", shlex.join(jobs["points"]))
    for words in [
        ["lens", "curves", example, "--zs", 2, "--step", 1, "--png", "asked.png"],
        [*jobs["reduce"], "--plot", "asked.html"],
        [*jobs["points"], "--trace", "asked.json"],
        [*jobs["points"], "--dry-run", "--report", "asked.json"],
        ["batch", "jobs.txt", "--report", "asked.json"],
        ["bench", "cluster-220", "--scale", 0.001, "--report", "asked.json"],
        [*jobs["mass"], "--report", "/dev/stdout", "-o", "asked.txt"],
    ]:
        if stdout == "closed pipe":
            reader, sink = os.pipe()
            os.close(reader)
        else:
            sink = os.open(stdout, os.O_WRONLY)
        options = {"cwd": startile.folder, "env": startile.env, "stderr": subprocess.PIPE, "text": True}
        result = subprocess.run(startile.command(*words, *CPU), stdout=sink, timeout=120, **options)
        os.close(sink)
        complaints = [line for line in result.stderr.splitlines() if "warning" not in line]
        if stdout == "closed pipe" and "/dev/stdout" not in words:
            assert (result.returncode, complaints) == (-signal.SIGPIPE, []), words
        else:
            assert (result.returncode, len(complaints)) == (1, 1) and "stdout" in complaints[0], words
        (asked,) = startile.folder.glob("asked.*")
        assert asked.stat().st_size > 0
        asked.unlink()


def test_the_files_are_written_when_the_reader_of_mpirun_leaves(startile, example):
    startile.write("points.txt", "1 2\n" * 50000)
    shell(startile, ["lens", "points", example, "points.txt", "--zs", 2, "--report", "r.json"], "| head -n 1", ranks=2)
    assert json.loads(startile.files()["r.json"])["ranks"] == 2


def test_ctrl_c_stops_a_script(startile, maps):
    startile.path, program = "bash", startile.path
    script = f"{shlex.join(map(str, [program, *maps]))}; echo went on"
    default_action = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with paused(startile, ["-c", script], start_new_session=True, preexec_fn=default_action) as run:
        os.killpg(run.process.pid, signal.SIGINT)
        result = run.end(10)
    assert (result.code, result.stdout) == (-signal.SIGINT, "") and not os.listdir(startile.folder)


@pytest.mark.parametrize(
    "names",
    ["PMI_SIZE PMI_RANK", "MV2_COMM_WORLD_SIZE MV2_COMM_WORLD_RANK", "MPI_LOCALNRANKS MPI_LOCALRANKID"],
)
def test_the_launcher_of_another_mpi_is_refused(startile, maps, names):
    count, rank = names.split()
    startile.refuses(*maps, naming=["3 processes", "1 rank", "--no-mpi", "built with"], env={count: "3", rank: "0"})
    startile.ok(*maps, "--no-mpi", env={count: "3", rank: "1"})
    startile.ok(*maps, env={count: "1", rank: "0"})


def test_only_the_first_process_names_the_wrong_launcher(startile, maps):
    result = startile.run(*maps, env={"PMI_SIZE": "3", "PMI_RANK": "2"})
    assert (result.returncode, result.stdout, result.stderr) == (2, "", "") and startile.files() == {}


def few_files(count):
    return partial(resource.setrlimit, resource.RLIMIT_NOFILE, (count, count))


@unsanitized
def test_a_lack_of_descriptors_is_not_blamed_on_a_file(startile, jobs):
    Data.random([([1.2e9, 1.1e9], "XX YY")], fields=(1,)).write_uvfits(startile.folder / "a.uvfits")
    with h5py.File(startile.folder / "rho.h5", "w") as file:
        file["rho"] = np.ones((4, 4, 4))
    uvfits = [word.replace("a.ms", "a.uvfits") for word in jobs["image"]]
    for words in [jobs["image"], jobs["predict"], uvfits, jobs["interferogram"], ["reduce", "rho.h5", "-o", "out"]]:
        for count in range(4, 12):
            result = startile.run(*words, *CPU, "--dry-run", preexec_fn=few_files(count))
            assert result.returncode == 0 or "too many open files" in result.stderr.lower(), (words, count, result)
            assert result.returncode != 2 and "damaged" not in result.stderr, (words, count, result)


@unsanitized
def test_many_sets_need_few_descriptors_and_little_memory(startile, real_sets):
    names = [shutil.copytree(real_sets / "ovro-lwa.ms", startile.folder / f"{n}.ms").name for n in range(40)]
    field = ["--size", 32, "--scale", "4000asec", "--memory", 100, "--channels", "0:2", *CPU]
    few = report_of(startile, "image", *names[:5], "-o", "few", *field)
    many = report_of(startile, "image", *names, "-o", "many", *field, preexec_fn=few_files(160))
    assert error(pixels(startile.folder / "many-dirty.fits"), pixels(startile.folder / "few-dirty.fits")) < 2e-5
    assert many["peak_memory_mib"] < few["peak_memory_mib"] + 20
