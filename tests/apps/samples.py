"""A small file of every format that we parse, and a command that prints what it made of it."""

import json
import shutil
from dataclasses import dataclass

import numpy as np
from fields_data import noise, write_pencil, write_segments
from jobs import machine
from radio_data import Data
from sar_data import speckle, write_envi, write_isce, write_tiff, write_vrt
from sar_stacks import write_small_stack


@dataclass
class Sample:
    parser: str
    file: str
    entry: str  # What the reader is given.
    words: list
    output: str | None = None  # Where the result is, if it is not printed.
    is_text: bool = True


def swath():
    """One TOPS burst, in the shape of `speckle`."""

    def component(name, *inner, **properties):
        listed = (
            f'<property name="{key}">\n<value>{value}</value>\n</property>\n' for key, value in properties.items()
        )
        return f'<component name="{name}">\n{"".join([*listed, *inner])}</component>\n'

    states = [component(f"statevector{n}", time=f"2020-06-04 02:23:{n}0.0", velocity=[7590.0, n, 9.0]) for n in (1, 2)]
    burst = component(
        "burst1",
        component("orbit", component("state_vectors", *states)),
        component("doppler", coeffs=[-20.0, 1e-4], mean=8e5, norm=1.5e8),
        component("azimuthfmrate", coeffs=[-2300.0, 4.5e5], mean=8e5, norm=1.5e8),
        **{"numberoflines": 37, "numberofsamples": 45, "startingrange": 8e5, "rangepixelsize": 2.33},
        **{"azimuthtimeinterval": 0.002, "radarwavelength": 0.0555, "azimuthsteeringrate": 0.028},
        **{"sensingstart": "2020-06-04 02:23:12.9", "sensingstop": "2020-06-04 02:23:13.0"},
    )
    return f"<productmanager_name>\n{component('instance', component('bursts', burst))}</productmanager_name>\n"


def write_rick(folder, rows=6):
    folder.mkdir()
    for n, axis in enumerate("uvw"):
        (0.5 + noise(n, rows) / 9).tofile(folder / f"{axis}coord.bin")
    np.array([1e9, 1.1e9], np.float32).tofile(folder / "freq_file.bin")
    for name in ["visibilities_real", "visibilities_img", "weights"]:
        np.ones(4 * rows, np.float32).tofile(folder / f"{name}.bin")
    meta = [rows, 4 * rows, 2, 2, 1, 1, 1, rows, 0, 20, -9, 9, rows, 2, 2]
    (folder / "meta.txt").write_text("".join(f"{number}\n" for number in meta))


def write_samples(folder, examples):
    for name in ["cluster.par", "members.cat", "points.txt", "images.cat", "fit.par", "fit-images.cat"]:
        shutil.copy(examples / name, folder)
    shift = {"range_offset": {"coeffs": [[0.3, 0.01]], "range_norm": 2}, "azimuth_offset": {"coeffs": [[0.4]]}}
    write_pencil(folder / "data", noise(1, 2, 8, 8, 10), (2, 1, 1))
    write_segments(folder / "segments", "A", noise(2, 2, 2, 4), (2, 1, 1), label=1)
    (folder / "meshes").mkdir()
    np.append(1, noise(3, 7, 7, 8)).tofile(folder / "meshes" / "A_1.mesh")
    texts = {
        "points.csv": "name,x,y\nfirst,1.5,2\nsecond,-30,4.25\n",
        "bayes.dat": "#Nsample\n#ln(Lhood)\n#O1 : x (arcsec)\n#O1 : sigma (km/s)\n1 -5 0.1 900\n1 -4 0.3 950\n",
        "resample.json": json.dumps(shift, indent=1),
        "machine.json": json.dumps(machine(2), indent=1),
        "jobs.txt": "# Two jobs\nlens points cluster.par 'points.txt' --zs 2\nreduce rho.npy \\\n  --ops min,sum\n",
        "IW1.xml": swath(),
        "data/index.pro": "iux=1\nilnrho=2\n",
        "data/param.nml": "&INIT_PARS\n LWRITE_2D=F,\n LEQUIDIST= 3*T,\n COORD_SYSTEM='cartesian',\n /\n",
        "data/param2.nml": "&magnetic_run_pars b_ext(2)=1d-1, 1*0. name='a''b' ! A remark\n /\n",
        "sheet.csv": "sep=;\nArc candidates;\nx;y\narcsec;arcsec\n-24,0;12,5\n",
        "meshes/mesh_info.list": "size_t AcRealSize 8\nint endian 1\nint3 AC_mlocal 8 7 7\nint3 AC_nlocal 2 1 1\n",
        "segments/snapshots_info.csv": "use_double, mx, my, mz, step number, modstep, t_step\n1, 8, 8, 8, 10, 1, 0.5\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    np.save(folder / "rho.npy", noise(4, 3, 4, 5))
    np.save(folder / "slc.npy", speckle())
    write_envi(folder / "envi.slc", speckle())
    write_isce(folder / "isce.slc", speckle())
    write_tiff(folder / "slc.tif", speckle(5, 6))
    write_vrt(folder / "crop.vrt", (20, 30), "envi.slc", taken=(3, 4, 30, 20))
    (folder / "raw.vrt").write_text(
        '<VRTDataset rasterXSize="45" rasterYSize="37">\n'
        '<VRTRasterBand dataType="CFloat32" subClass="VRTRawRasterBand">\n'
        "<SourceFilename>envi.slc</SourceFilename>\n<ByteOrder>LSB</ByteOrder>\n<ImageOffset>0</ImageOffset>\n"
        "<PixelOffset>8</PixelOffset>\n<LineOffset>360</LineOffset>\n</VRTRasterBand>\n</VRTDataset>\n"
    )
    write_rick(folder / "rick")
    Data.random([([1.2e9, 1.1e9], "XX YY")] * 2, steps=2, antennas=3, fields=(1,)).write_uvfits(folder / "a.uvfits")

    def raster(file, entry, is_text=True):
        return Sample("raster", file, entry, ["resample", entry, "-o", "out"], "out", is_text)

    def snapshot(parser, file, entry, is_text=True):
        return Sample(parser, file, entry, ["reduce", entry], None, is_text)

    stack = [*write_small_stack(folder), "-o", "stack", "--refine", "none", "--window", "14:34,10:30"]
    orbit = next(folder.glob("orbits/*V20210313*")).relative_to(folder)
    fit = ["lens", "fit", "fit.par", "-o", "fit", "--restart", "--best-only", "--starts", "2"]
    points = ["lens", "points", "cluster.par", "--zs", "2"]
    shifted = ["resample", "slc.npy", "-o", "out", "--params", "resample.json"]
    sky = ["-o", "out", "--size", "16", "--scale", "0.005rad"]
    return [
        *(Sample("par", file, "cluster.par", [*points, "points.txt"]) for file in ["cluster.par", "members.cat"]),
        *(Sample("points", file, file, [*points, file]) for file in ["points.txt", "points.csv", "sheet.csv"]),
        Sample("arcs", "images.cat", "images.cat", ["lens", "check", "cluster.par", "images.cat"]),
        *(Sample("fit", file, "fit.par", fit) for file in ["fit.par", "fit-images.cat"]),
        Sample("bayes", "bayes.dat", "bayes.dat", [*points, "points.txt", "--bayes", "bayes.dat"]),
        Sample("parameters", "resample.json", "resample.json", shifted, "out"),
        *(
            Sample("products", str(file), "second.SAFE", stack, "stack/SLC/20210313/20210313.slc")
            for file in ["second.SAFE/annotation/s1a-iw1-slc-vv-001.xml", orbit]
        ),
        Sample("swath", "IW1.xml", "IW1.xml", [*shifted, "--meta", "IW1.xml"], "out"),
        Sample(
            "machine", "machine.json", "machine.json", ["bench", "stripmap", "--dry-run", "--machine", "machine.json"]
        ),
        Sample("jobs", "jobs.txt", "jobs.txt", ["batch", "jobs.txt"]),
        raster("envi.slc.hdr", "envi.slc"),
        raster("isce.slc.xml", "isce.slc"),
        raster("crop.vrt", "crop.vrt"),
        raster("raw.vrt", "raw.vrt"),
        raster("slc.tif", "slc.tif", is_text=False),
        snapshot("snapshots", "rho.npy", "rho.npy", is_text=False),
        *(
            snapshot("pencil", f"data/{name}", "data")
            for name in ["dim.dat", "proc1/dim.dat", "index.pro", "param.nml", "param2.nml"]
        ),
        snapshot("pencil", "data/proc0/var.dat", "data", is_text=False),
        snapshot("snapshots", "meshes/mesh_info.list", "meshes"),
        snapshot("snapshots", "segments/snapshots_info.csv", "segments"),
        Sample("recording", "rick/meta.txt", "rick", ["image", "rick", "--centre", "0,0", *sky], "out-dirty.fits"),
        Sample("recording", "a.uvfits", "a.uvfits", ["image", "a.uvfits", *sky], "out-dirty.fits", is_text=False),
    ]
