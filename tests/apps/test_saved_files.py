"""Every text input as people save it, and names that must stay text."""

import csv
import io
import json
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from astropy.io import fits
from jobs import with_output, write_inputs
from radio_data import pixels
from samples import write_samples
from sar_data import speckle

# All of these are read.
HARMLESS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "blank lines": lambda text: ("\n" + re.sub(r"(?<!\\)\n", "\n \n\n", text)).encode(),
    "spacing": lambda text: "".join(f" {line.replace(' ', '  ')} \t\n" for line in text.splitlines()).encode(),
}
# These may be refused.
DOUBTFUL = {
    "utf-16": lambda text: text.encode("utf-16"),
    "tabs": lambda text: re.sub(" +", "\t", text).encode(),
    "upper case": lambda text: text.upper().encode(),
    "lower case": lambda text: text.lower().encode(),
    "title": lambda text: f"Notes on run 7\n{text}".encode(),
}


@pytest.mark.parametrize("variant", [*HARMLESS, *DOUBTFUL])
def test_a_text_file_gives_the_clean_result_or_is_named(startile, example, variant):
    def result_of(sample):
        for earlier in [startile.store, startile.folder / "stack"]:
            shutil.rmtree(earlier, ignore_errors=True)
        result = startile.run(*sample.words, *([] if sample.parser == "machine" else ["--devices", "cpu"]))
        if result.returncode != 0 or sample.output is None:
            # Names keep their case, and a dry run tells of this process too.
            return result, re.sub("memory.*|planned in.*", "", result.stdout.lower()).split()
        path = startile.folder / sample.output
        return result, pixels(path).round(4).tolist() if path.suffix == ".fits" else path.read_bytes()

    for sample in filter(lambda sample: sample.is_text, write_samples(startile.folder, example.parent)):
        path = startile.folder / sample.file
        text = path.read_text()
        clean, expected = result_of(sample)
        assert (clean.returncode, clean.stderr) == (0, ""), sample
        path.write_bytes((HARMLESS | DOUBTFUL)[variant](text))
        result, found = result_of(sample)
        path.write_text(text)
        if result.returncode == 0 or variant in HARMLESS:
            assert found == expected, (sample.file, result.stderr)
        else:
            assert (result.returncode, result.stderr.count("\n")) == (2, 1), result
            assert path.name in result.stderr or "ENVI.SLC" in result.stderr


ODD = "=é <b>&'x\" $HOME;日"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_every_command_takes_odd_names(startile, example):
    folder = startile.folder
    lines = []
    for name, words in write_inputs(startile, example).items():
        for n, word in enumerate(words):
            if (folder / word).exists() and not word.startswith("/"):
                words[n] = ODD + word
                (folder / words[n]).exists() or (folder / words[n]).symlink_to(word)
        lines.append(words if name == "predict" else with_output(words, f"{ODD}{name}"))
        startile.ok(*lines[-1], "--report", f"{ODD}.json", "--devices", "cpu")
        assert json.loads((folder / f"{ODD}.json").read_text())["command"][: len(lines[-1])] == lines[-1]
    startile.ok("batch", startile.write("jobs.txt", "\n".join(map(shlex.join, lines))), "--devices", "cpu")

    assert len(images := list(folder.glob("=*.fits"))) > 10
    for path in images:
        with fits.open(path) as units:
            units.verify("exception")
    for name in [f"{ODD}resample", f"{ODD}interferogram"]:
        assert ElementTree.parse(folder / f"{name}.vrt").findtext(".//SourceFilename") == name
        assert ElementTree.parse(folder / f"{name}.xml").findtext("property[@name='file_name']/value") == name
        startile.ok("resample", f"{name}.vrt", "-o", "again")
    cells = [cell for row in csv.reader(io.StringIO((folder / f"{ODD}reduce").read_text())) for cell in row]
    assert f"'{ODD}rho.npy" in cells and not any(cell.startswith("=") for cell in cells)


def test_a_vrt_keeps_the_spaces_around_its_image_s_name(startile):
    np.save(startile.folder / "slc.npy", speckle())
    startile.write("out", bytes(speckle().nbytes))
    startile.ok("resample", "slc.npy", "-o", " out ")
    startile.ok("resample", " out ", "-o", "direct")
    startile.ok("resample", " out .vrt", "-o", "through")
    subprocess.run(["gdal_translate", "-q", "-of", "ENVI", " out .vrt", "copy"], cwd=startile.folder, check=True)
    files = startile.files()
    assert any(files["direct"]) and files["through"] == files["direct"] and files["copy"] == files[" out "]


def test_pages_and_launched_commands_keep_odd_names(startile):
    np.save(startile.folder / f"{ODD}.npy", np.arange(60.0).reshape(3, 4, 5))
    job = ["reduce", f"{ODD}.npy", "--histogram", 3]
    startile.ok(*job, "--plot", "plot.html")
    launched = ["--ranks", "1,2", "--launcher", "mpirun --oversubscribe -n {ranks}", "--repeat", 1]
    startile.ok("sweep", "--devices", "cpu", *launched, "-o", ODD, "--", *job)
    with open(startile.folder / ODD / "results.csv") as rows:
        assert [row["status"] for row in csv.DictReader(rows)] == ["ok", "ok"]
    for name in ["plot.html", f"{ODD}/index.html"]:
        page = Page(startile.folder / name)
        assert "=é <b>&" in page.text and "$HOME;日" in page.text
