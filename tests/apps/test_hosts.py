"""Unequal ranks on two hosts, which are network namespaces of this machine, with MPI over TCP."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from jobs import write_inputs
from radio_data import error, pixels
from sar_data import image

ADDRESSES = ["10.77.0.1", "10.77.0.2"]


def ip(*words):
    return subprocess.run(["ip", *words], capture_output=True, text=True)


class Hosts:
    def __init__(self, startile, names):
        self.startile, self.names = startile, names
        # It stands in for ssh.
        self.agent = startile.folder.parent / "agent"
        self.agent.write_text(
            f'#!/bin/sh\nshift\nexec ip netns exec {names[1]} unshare -u sh -c "hostname second; $*"\n'
        )
        self.agent.chmod(0o755)

    def run(self, *words):
        """The second rank has scalar code only."""
        own = [self.startile.path, *map(str, words), "--devices", "cpu", "--threads", "1"]
        command = ["ip", "netns", "exec", self.names[0], "mpirun", "-q", "--bind-to", "none"]
        settings = {"plm_rsh_agent": self.agent, "pml": "ob1", "btl": "tcp,self", "btl_tcp_if_include": "wire"}
        for name, value in settings.items():
            command += ["--mca", name, value]
        command += [
            "--host",
            ADDRESSES[0],
            "-n",
            "1",
            *own,
            ":",
            "--host",
            ADDRESSES[1],
            "-n",
            "1",
            *own,
            "--simd",
            "scalar",
        ]
        options = {"cwd": self.startile.folder, "env": self.startile.env, "capture_output": True, "text": True}
        result = subprocess.run(command, timeout=120, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def report(self, *words):
        self.run(*words, "--report", "r.json")
        return json.loads(self.startile.files()["r.json"])

    def bytes_on_the_wire(self):
        (link,) = json.loads(ip("-n", self.names[0], "-s", "-j", "link", "show", "wire").stdout)
        return link["stats64"]["rx"]["bytes"] + link["stats64"]["tx"]["bytes"]


@pytest.fixture
def hosts(startile):
    names = [f"startile-{os.getpid()}-{n}" for n in range(2)]
    try:
        if shutil.which("ip") is None or any(ip("netns", "add", name).returncode != 0 for name in names):
            pytest.skip("network namespaces need iproute2 and root")
        pair = ["name", "wire", "netns", names[0], "type", "veth", "peer", "name", "wire", "netns", names[1]]
        assert ip("link", "add", *pair).returncode == 0
        for name, address in zip(names, ADDRESSES, strict=True):
            ip("-n", name, "address", "add", f"{address}/24", "dev", "wire")
            for device in ["lo", "wire"]:
                ip("-n", name, "link", "set", "dev", device, "up")
        yield Hosts(startile, names)
    finally:
        for name in names if shutil.which("ip") else []:
            ip("netns", "delete", name)


def test_files_come_out_as_on_one_rank(startile, hosts, example):
    jobs = write_inputs(startile, example)

    def outputs():
        return [pixels(startile.folder / "m-kappa.fits"), pixels(startile.folder / "sky-dirty.fits")] + [
            image(startile.folder / "out.slc")
        ]

    names = ["maps", "image", "resample", "reduce"]
    printed, apart = [hosts.run(*jobs[name]) for name in names], outputs()
    assert printed == [startile.ok(*jobs[name], "--devices", "cpu").stdout for name in names]
    assert all(error(found, expected) <= 2e-5 for found, expected in zip(apart, outputs(), strict=True))


@pytest.mark.parametrize(
    "workload, scale, codelet",
    [
        ("cluster-220", 0.005, "lens_maps_f64"),
        ("stripmap", 0.005, "sar_resample"),
        ("box512-host", 0.05, "fields_stream"),
    ],
)
def test_the_faster_host_gets_more_tiles(hosts, workload, scale, codelet):
    report = hosts.report("bench", workload, "--scale", scale, "--repeat", 2)
    work = [
        sum(row["work"] for row in report["codelets"] if (row["name"], row["rank"]) == (codelet, r)) for r in range(2)
    ]
    assert work[0] > 1.2 * work[1] > 0
    assert hosts.bytes_on_the_wire() > report["bytes"]["between_ranks"]


def test_the_faster_host_images_more_rows(startile, hosts):
    subprocess.run([Path(startile.path).with_name("startile_observe"), startile.folder / "set"], check=True)
    words = ["image", "set", "-o", "sky", "--size", 128, "--scale", "4asec", "--centre", "0,0"]
    report = hosts.report(*words, "--split", "rows")
    work = [row["work"] for row in report["codelets"] if row["name"] == "radio_sort_f32"]
    assert work[0] > 1.2 * work[1] > 0 and report["bytes"]["between_ranks"] == 2 * 128 * 128 * 8


def test_the_network_is_calibrated_and_a_batch_crosses_it(startile, hosts, example):
    rows = json.loads(hosts.run("calibrate", "--only", "lens", "--seconds", 1, "--json"))["models"]
    assert [row["variant"] for row in rows if row["codelet"] == "link_between_ranks"] == ["network"]
    startile.write("jobs.txt", "".join(f"lens maps {example} --zs 2 -o m{n} --size 20\n" for n in range(8)))
    assert {(row["rank"], row["status"]) for row in hosts.report("batch", "jobs.txt")["jobs"]} == {(0, "ok"), (1, "ok")}
