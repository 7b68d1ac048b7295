"""Small radio data sets in each format, and their images by direct sum."""

from dataclasses import dataclass, field

import numpy as np
from astropy.io import fits

C = 299792458.0
CENTRE = (-40.0, 25.0)
TYPES = {name: k for k, name in enumerate(["I", "Q", "U", "V", "RR", "RL", "LR", "LL", "XX", "XY", "YX", "YY"], 1)}
RECIPES = {
    "I": [("I", "I", 0.5, 0.5), ("XX", "YY", 0.5, 0.5), ("RR", "LL", 0.5, 0.5)],
    "Q": [("Q", "Q", 0.5, 0.5), ("XX", "YY", 0.5, -0.5), ("RL", "LR", 0.5, 0.5)],
    "U": [("U", "U", 0.5, 0.5), ("XY", "YX", 0.5, 0.5), ("RL", "LR", -0.5j, 0.5j)],
    "V": [("V", "V", 0.5, 0.5), ("XY", "YX", -0.5j, 0.5j), ("RR", "LL", 0.5, -0.5)],
}


@dataclass
class Row:
    window: int
    step: int
    antennas: tuple
    uvw: np.ndarray
    data: np.ndarray
    flag: np.ndarray
    weight: np.ndarray  # By correlation.
    spectrum: np.ndarray | None = None
    field: int = 0
    flag_row: bool = False


@dataclass
class Data:
    windows: list  # Of (frequencies, correlation names).
    rows: list = field(default_factory=list)

    @classmethod
    def random(cls, windows, steps=4, antennas=5, fields=(0,), spectra=True, seed=1):
        """The windows interleave. Rubbish lies under the flags."""
        rng = np.random.default_rng(seed)
        made = cls([(np.array(hz, float), names.split()) for hz, names in windows])
        pairs = [(p, q) for p in range(antennas) for q in range(p, antennas)]
        for step, pair, window in np.ndindex(steps, len(pairs), len(windows)):
            shape = tuple(map(len, made.windows[window]))
            data = (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)
            flag = rng.random(shape) < 0.1
            data[flag] = rng.choice([np.nan, 1e6], flag.sum())
            weights = rng.uniform(0.5, 2, shape).astype(np.float32)
            uvw = rng.uniform(-20, 20, 3) * (pairs[pair][0] != pairs[pair][1])
            spectrum = weights if spectra else None
            row = Row(
                window, step, pairs[pair], uvw, data, flag, weights[0].copy(), spectrum, fields[step % len(fields)]
            )
            made.rows.append(row)
        return made

    def samples(self, pol="I", keep=lambda row, channel, hz: row.field == 0):
        """Each usable sample's u, v, w, value and weight."""
        found = []
        for row in self.rows:
            frequencies, names = self.windows[row.window]
            if row.flag_row or row.antennas[0] == row.antennas[1] or not np.isfinite(row.uvw).all():
                continue
            for channel, hz in enumerate(frequencies):
                if not keep(row, channel, hz):
                    continue
                first, second, a, b = next(r for r in RECIPES[pol] if r[0] in names and r[1] in names)
                both = [names.index(first), names.index(second)]
                weights = (row.weight if row.spectrum is None else row.spectrum[channel])[both]
                values = row.data[channel, both].astype(complex)
                if row.flag[channel, both].any() or not np.isfinite([values, weights]).all() or weights.min() <= 0:
                    continue
                found.append([*(row.uvw * hz / C), a * values[0] + b * values[1], weights.min()])
        return np.array(found)

    def write_ms(self, path):
        """Only the columns that are needed. Window k has data description k + 1, after one that is not valid."""
        from casacore import tables  # A GPU host may lack it, and can still run the tests on real data.

        def write(where, columns):
            kinds = {"b": "boolean", "i": "int", "f": "double", "c": "complex"}
            described = []
            for name, cells in columns.items():
                sample = np.asarray(next((cell for cell in cells if cell is not None), [[0.0]]))
                kind = "float" if name.startswith("WEIGHT") else kinds[sample.dtype.kind]
                make = tables.makearrcoldesc if sample.ndim else tables.makescacoldesc
                described.append(make(name, 0, valuetype=kind, **({"ndim": sample.ndim} if sample.ndim else {})))
            count = len(next(iter(columns.values())))
            table = tables.table(str(where), tables.maketabdesc(described), nrow=count, ack=False)
            for name, cells in columns.items():
                for number, cell in enumerate(cells):
                    if cell is not None:
                        table.putcell(name, number, cell)
            return table

        columns = {
            "UVW": lambda r: r.uvw,
            "ANTENNA1": lambda r: r.antennas[0],
            "ANTENNA2": lambda r: r.antennas[1],
            "FIELD_ID": lambda r: r.field,
            "DATA_DESC_ID": lambda r: r.window + 1,
            "TIME": lambda r: 5e9 + 10.0 * r.step,
            "FLAG_ROW": lambda r: r.flag_row,
            "FLAG": lambda r: r.flag,
            "DATA": lambda r: r.data,
            "WEIGHT": lambda r: r.weight,
            "WEIGHT_SPECTRUM": lambda r: r.spectrum,
        }
        count = len(self.windows)
        subtables = {
            "DATA_DESCRIPTION": {
                "SPECTRAL_WINDOW_ID": [99, *range(count)],
                "POLARIZATION_ID": [-1, *reversed(range(count))],
            },
            "SPECTRAL_WINDOW": {
                "CHAN_FREQ": [hz for hz, _ in self.windows],
                "CHAN_WIDTH": [np.full(len(hz), 1e6) for hz, _ in self.windows],
            },
            "POLARIZATION": {"CORR_TYPE": [[TYPES[n] for n in names] for _, names in reversed(self.windows)]},
            "FIELD": {"PHASE_DIR": [np.radians([[CENTRE[0] + k, CENTRE[1]]]) for k in range(4)]},
        }
        with write(path, {name: [get(row) for row in self.rows] for name, get in columns.items()}) as main:
            for name, own in subtables.items():
                with write(path / name, own) as table:
                    main.putkeyword(name, table)
        return path

    def write_uvfits(self, path, bitpix=-32, antenna_parameters=False):
        """The windows must be alike but for a shift. It rounds the rows' UVW to what the file holds."""
        count = len(self.windows)
        groups = [self.rows[k : k + count] for k in range(0, len(self.rows), count)]
        real = np.float32 if bitpix == -32 else np.float64
        for group in groups:
            for row in group:
                row.uvw = (group[0].uvw / C).astype(real).astype(float) * C

        def numbers(row):
            return np.stack([row.data.real, row.data.imag, np.where(row.flag, -1, row.spectrum)], axis=-1)

        first = [group[0] for group in groups]
        p, q = (np.array([row.antennas[k] + 1.0 for row in first]) for k in (0, 1))
        parameters = [("SOURCE", [row.field + 1.0 for row in first])]
        parameters += [("ANTENNA1", p), ("ANTENNA2", q)] if antenna_parameters else [("BASELINE", 2048 * p + q + 65536)]
        parameters += [(n + "---SIN", [row.uvw[k] / C for row in first]) for k, n in enumerate(["UU", "VV", "WW"])]
        parameters += [("DATE", np.full(len(first), 2460000.5)), ("DATE", [row.step / 1024 for row in first])]
        array = np.array([[numbers(row) for row in group] for group in groups], real)[:, None, None]
        names, values = zip(*parameters, strict=True)
        unit = fits.GroupsHDU(
            fits.GroupData(array, parnames=list(names), pardata=list(map(np.array, values)), bitpix=bitpix)
        )
        hz, correlations = self.windows[0]
        axes = [("COMPLEX", 1, 1, 1), ("STOKES", -5 if correlations[0] == "XX" else -1, 1, -1)]
        axes += [("FREQ", hz[1], 2, hz[1] - hz[0]), ("IF", 1, 1, 1), ("RA", CENTRE[0], 1, 1), ("DEC", CENTRE[1], 1, 1)]
        for number, axis in enumerate(axes, 2):
            unit.header.update(
                {f"{key}{number}": v for key, v in zip(["CTYPE", "CRVAL", "CRPIX", "CDELT"], axis, strict=True)}
            )

        def table(name, **columns):
            made = [fits.Column(k.replace("_", " "), f"{np.size(v[0])}D", array=v) for k, v in columns.items()]
            return fits.BinTableHDU.from_columns(made, name=name)

        shifts = table("AIPS FQ", IF_FREQ=[[own[0] - hz[0] for own, _ in self.windows]])
        sources = table(
            "AIPS SU", **{"ID._NO.": [3, 2, 1]}, RAEPO=CENTRE[0] + np.array([2, 1, 0]), DECEPO=[CENTRE[1]] * 3
        )
        fits.HDUList([unit, shifts, sources]).writeto(path)
        return path


def phases(samples, size, scale, x, y):
    """exp(2πi (ul + vm + w(n − 1))), for each pixel and sample."""
    east, north = -(np.ravel(x) - size // 2) * scale, (np.ravel(y) - size // 2) * scale
    direction = np.stack([east, north, np.sqrt(1 - east**2 - north**2) - 1], axis=1)
    return np.exp(2j * np.pi * direction @ samples[:, :3].real.T)


def direct_image(samples, size, scale):
    y, x = np.indices((size, size))
    weights = samples[:, 4].real
    return (phases(samples, size, scale, x, y).conj() @ (samples[:, 3] * weights)).real.reshape(
        size, size
    ) / weights.sum()


def pixels(path):
    return fits.getdata(path).squeeze().astype(float)


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
