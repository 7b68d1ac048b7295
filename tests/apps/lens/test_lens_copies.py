"""Ranks that see unlike copies of a lens command's input are refused."""

import os
import subprocess

import pytest
from lens_text import COSMOLOGY, REFERENCE, halo, potfile

FIELD = "field\ndmax 20\nend\n"
FILES = {
    "m.par": REFERENCE + COSMOLOGY + FIELD + halo() + potfile(),
    "other.par": REFERENCE + COSMOLOGY + halo(v_disp=810),
    "members.cat": "1 6 7 1 0.8 20 17.5\n",
    "bayes.dat": "#Nsample\n#O1 : sigma (km/s)\n1 790\n2 805\n",
    "p.txt": "10 7\n-20.5 3\n",
    "arcs.cat": "#REFERENCE 3 30 60\n1.1 12 7 1 1 0 2\n1.2 -9 -8 1 1 0 2\n",
}
CHANGES = {
    "m.par": ("3 30 60", "3 30.0001 60"),
    "other.par": ("810", "811"),
    "members.cat": ("17.5", "17.6"),
    "bayes.dat": ("805", "806"),
    "p.txt": ("10 7", "10 8"),
    "arcs.cat": ("12 7", "12 8"),
}
COMMANDS = {
    "maps": "maps m.par --bayes bayes.dat --zs 2 --size 8 --maps kappa -o ../out",
    "points": "points m.par other.par p.txt --zs 2",
    "sources": "images m.par --sources arcs.cat --field -5,5,-5,5",
    "images": "images m.par --images arcs.cat --bayes bayes.dat --field -5,5,-5,5",
    "curves": "curves m.par --zs 2 --step 1",
    "check": "check m.par arcs.cat",
    "mass": "mass m.par other.par --radii 10",
}


def run_on_copies(startile, command, changed=None):
    apps = []
    for date, name in enumerate("ab", 1):
        folder = startile.folder / name
        folder.mkdir()
        for file, text in FILES.items():
            (folder / file).write_text(text.replace(*CHANGES[file]) if (name, file) == ("b", changed) else text)
            os.utime(folder / file, (date * 1e9, date * 1e9))
        words = ["lens", *COMMANDS[command].split(), "--devices", "cpu", "--threads", "1"]
        apps += [":", "-n", "1", "-wdir", str(folder), *startile.command(*words)]
    launch = ["mpirun", "-q", "--oversubscribe", *apps[1:]]
    return subprocess.run(launch, env=startile.env, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("command", "changed"),
    [
        ("maps", "m.par"),
        ("maps", "bayes.dat"),
        ("points", "p.txt"),
        ("sources", "arcs.cat"),
        ("images", "arcs.cat"),
        ("curves", "members.cat"),
        ("check", "arcs.cat"),
        ("mass", "other.par"),
    ],
)
def test_unlike_copies_are_refused(startile, command, changed):
    result = run_on_copies(startile, command, changed)
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert f"{changed} is not what rank 0 read" in result.stderr
    assert startile.files() == {}


@pytest.mark.parametrize("command", ["points", "images"])
def test_equal_copies_with_other_dates_run(startile, command):
    result = run_on_copies(startile, command)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("#")
