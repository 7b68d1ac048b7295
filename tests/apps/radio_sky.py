"""Wide-band observations of skies that are drawn from a seed, as Measurement Sets that WSClean can read."""

from dataclasses import dataclass

import numpy as np
from radio_data import TYPES, C

SIZE = 256
SCALE_ARCSEC = 20
SCALE = np.radians(SCALE_ARCSEC / 3600)
CENTRE = np.radians([114.6, -45.0])
FREQUENCIES = 1e9 + 30e6 * np.arange(16)
MIDDLE_HZ = FREQUENCIES.mean()
STOKES = "IQUV"
# Each row gives a correlation in terms of I, Q, U and V.
FEEDS = {
    "linear": {"XX": [1, 1, 0, 0], "XY": [0, 0, 1, 1j], "YX": [0, 0, 1, -1j], "YY": [1, -1, 0, 0]},
    "circular": {"RR": [1, 0, 0, 1], "RL": [0, 1, 1j, 0], "LR": [0, 1, -1j, 0], "LL": [1, 0, 0, -1]},
}


def phases(uvw, x, y):
    """Returns exp(2πi (ul + vm + w(n − 1))) as [..., position]. `x` and `y` count pixels from the image's centre."""
    east, north = -np.atleast_1d(x) * SCALE, np.atleast_1d(y) * SCALE
    return np.exp(2j * np.pi * (uvw @ np.stack([east, north, np.sqrt(1 - east**2 - north**2) - 1])))


@dataclass
class Source:
    x: float  # Pixels from the image's centre, like `y`.
    y: float
    stokes: np.ndarray  # I, Q, U and V in Jy, at MIDDLE_HZ.
    index: float
    fwhm: float = 0  # In pixels.

    def flux(self, hz, pol="I"):
        return self.stokes[STOKES.index(pol)] * (hz / MIDDLE_HZ) ** self.index

    def aperture(self):
        """Returns the pixels in which this source's flux is summed."""
        y, x = np.indices((SIZE, SIZE)) - SIZE // 2
        return np.hypot(x - self.x, y - self.y) <= 5 + 1.1 * self.fwhm

    def visibilities(self, uvw):
        """Returns [row][channel][Stokes] for `uvw`, which is [row][channel][3] in wavelengths."""
        envelope = np.exp(-((np.pi * self.fwhm * SCALE) ** 2) * (uvw[..., :2] ** 2).sum(-1) / (4 * np.log(2)))
        spectrum = (FREQUENCIES / MIDDLE_HZ) ** self.index
        return phases(uvw, self.x, self.y) * (envelope * spectrum)[..., None] * self.stokes


def random_sources(rng):
    """Returns six points and three Gaussians of 6 Jy in all. They lie between pixels, and no two apertures meet."""
    fluxes = np.array([0.4, 0.25, 0.15, 0.1, 0.06, 0.04, 0.8, 1.6, 2.6])
    widths = [0, 0, 0, 0, 0, 0, 5, 9, 15]
    sources = []
    for cell, flux, fwhm in zip(rng.permutation(9), fluxes, widths, strict=True):
        x, y = 74 * (np.array(divmod(cell, 3)) - 1) + rng.uniform(-6, 6, 2)
        # Q is negative in every second source. U has Q's sign, since WSClean loses sources whose Q + U is near 0.
        shares = rng.uniform(0.1, 0.4, 3) * (-1) ** len(sources)
        sources.append(Source(x, y, flux * np.array([1, *shares]), rng.uniform(-1.5, 0.5), fwhm))
    sources[0].index = -2.5  # The brightest point's spectrum is curved enough to show how many terms were fitted.
    return sources


class Observation:
    """Thirty antennas follow the field for eight hours. The finest fringe is about three pixels.

    The weights differ by sample and fall across the band. One sample in fifty is flagged, and rubbish lies under the
    flags. The noise is about 0.4 mJy per beam in an image of all channels.
    """

    def __init__(self, seed, feeds="linear", flagged_channels=()):
        rng = np.random.default_rng(seed)
        self.sources = random_sources(rng)
        self.feeds = FEEDS[feeds]
        steps, antennas = 10, 30

        k = np.arange(antennas)
        ground = 400 * ((k + 1) / antennas) ** 2 * np.exp(2.4j * k + 2j * np.pi * rng.random())
        latitude = np.radians(-30)
        places = np.stack([-ground.imag * np.sin(latitude), ground.real, ground.imag * np.cos(latitude)], axis=1)
        pairs = np.triu_indices(antennas, 1)
        x, y, z = (places[pairs[1]] - places[pairs[0]]).T
        hour = np.radians(np.linspace(-60, 60, steps))[:, None]
        out, sine, cosine = x * np.cos(hour) - y * np.sin(hour), np.sin(CENTRE[1]), np.cos(CENTRE[1])
        metres = [x * np.sin(hour) + y * np.cos(hour), z * cosine - out * sine, out * cosine + z * sine]
        self.metres = np.stack(metres, axis=-1).reshape(-1, 3)
        self.antennas = np.tile(pairs, steps)
        self.times = 5e9 + 1800.0 * np.arange(steps).repeat(len(pairs[0]))
        self.uvw = self.metres[:, None] * FREQUENCIES[:, None] / C

        shape = self.uvw.shape[:2]
        self.weights = rng.uniform(0.5, 1.5, shape) * np.linspace(1.5, 0.5, len(FREQUENCIES))
        self.flags = rng.random(shape) < 0.02
        self.flags[:, list(flagged_channels)] = True
        noise = rng.normal(size=(*shape, 4, 2)) @ [1, 1j] * 0.15 / np.sqrt(self.weights[..., None])
        self.data = sum(self.correlations(source.visibilities(self.uvw)) for source in self.sources) + noise
        self.data[self.flags] = 1e6

    def correlations(self, stokes):
        """Returns [...][correlation] for [...][Stokes]."""
        return stokes @ np.array(list(self.feeds.values())).T

    def fringe(self, channels):
        """Returns the finest fringe of these channels, in pixels."""
        return 1 / (np.linalg.norm(self.uvw[:, channels], axis=-1)[~self.flags[:, channels]].max() * SCALE)

    def write(self, path):
        flags, weights = (own[..., None].repeat(4, -1) for own in (self.flags, self.weights))
        columns = {"TIME": self.times, "UVW": self.metres, "DATA": self.data, "FLAG": flags, "WEIGHT_SPECTRUM": weights}
        return write_set(path, columns, self.antennas, FREQUENCIES, list(self.feeds), CENTRE)


def write_set(path, columns, antennas, frequencies, correlations, centre):
    """Writes a complete Measurement Set of one field and one window of adjoining channels.

    `columns` holds TIME, UVW, DATA, FLAG and WEIGHT_SPECTRUM. `antennas` is [2][row], and `centre` is in radians.
    """
    from casacore import tables  # A GPU host may lack it, and can still run the tests on real data.

    def fill(table, **own):
        with table:
            table.addrows(len(next(iter(own.values()))))
            for name, cells in own.items():
                table.putcol(name, np.asarray(cells))

    def subtable(name, **own):
        fill(tables.table(str(path / name), readonly=False, ack=False), **own)

    added = [
        tables.makearrcoldesc(name, 0, shape=columns["DATA"].shape[1:], valuetype=kind)
        for name, kind in [("DATA", "complex"), ("WEIGHT_SPECTRUM", "float")]
    ]
    ones = np.ones((antennas.shape[1], len(correlations)))
    main = tables.default_ms(str(path), tables.maketabdesc(added))
    fill(main, **columns, ANTENNA1=antennas[0], ANTENNA2=antennas[1], WEIGHT=ones, SIGMA=ones)
    subtable("ANTENNA", POSITION=[[5.11e6, 2.01e6 + k, -3.24e6] for k in range(antennas.max() + 1)])
    subtable("FIELD", NAME=["sky"], PHASE_DIR=[[centre]], DELAY_DIR=[[centre]], REFERENCE_DIR=[[centre]])
    subtable("OBSERVATION", TELESCOPE_NAME=["Array"], TIME_RANGE=[columns["TIME"][[0, -1]]])
    subtable("DATA_DESCRIPTION", SPECTRAL_WINDOW_ID=[0], POLARIZATION_ID=[0])
    subtable("POLARIZATION", NUM_CORR=[len(correlations)], CORR_TYPE=[[TYPES[name] for name in correlations]])
    subtable(
        "SPECTRAL_WINDOW",
        NUM_CHAN=[len(frequencies)],
        CHAN_FREQ=[frequencies],
        CHAN_WIDTH=[np.gradient(frequencies)],
        REF_FREQUENCY=[frequencies[0]],
        MEAS_FREQ_REF=[5],
    )
    return path
