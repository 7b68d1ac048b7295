"""Simulated Sentinel-1 products over invented hills. Their geometry is worked out here, apart from the program's."""

import dataclasses
import functools

import numpy as np
from sar_data import speckle, write_tiff

LIGHT = 299792458
EQUATOR, SQUASH = 6378137, 1 / 298.257223563
E2 = SQUASH * (2 - SQUASH)
DT, DR, WAVELENGTH, NEAR = 2.0555563e-3, 2.329562, 0.05546576, 845e3
STEERING_DEG, FM_RATE, CENTROID, SPEED = 1.4, -2100.0, 30.0, 7590.0
NOON = 43200


def earth_fixed(lon, lat, height):
    lon, lat = np.radians(lon), np.radians(lat)
    radius = EQUATOR / np.sqrt(1 - E2 * np.sin(lat) ** 2)
    across = (radius + height) * np.cos(lat)
    parts = across * np.cos(lon), across * np.sin(lon), (radius * (1 - E2) + height) * np.sin(lat)
    return np.stack(np.broadcast_arrays(*parts), -1)


def geodetic(point):
    x, y, z = np.moveaxis(point, -1, 0)
    lat = np.arctan2(z, np.hypot(x, y))
    for _ in range(6):
        lat = np.arctan2(z + E2 * EQUATOR * np.sin(lat) / np.sqrt(1 - E2 * np.sin(lat) ** 2), np.hypot(x, y))
    height = np.hypot(x, y) * np.cos(lat) + z * np.sin(lat) - EQUATOR * np.sqrt(1 - E2 * np.sin(lat) ** 2)
    return np.degrees(np.arctan2(y, x)), np.degrees(lat), height


def hills(lon, lat):
    x, y, z = np.moveaxis(earth_fixed(lon, lat, 0), -1, 0)
    return 600 + 40 * np.sin(x / 410 + y / 530) * np.cos(z / 470 - y / 900)


@dataclasses.dataclass(frozen=True)
class Track:
    """A circle that passes over (lon, lat) at the time 0, moved `baseline` metres to its right."""

    lon: float = 20
    lat: float = 40
    heading: float = -12
    baseline: float = 0

    def axes(self):
        start = earth_fixed(self.lon, self.lat, 700e3)
        radius = np.linalg.norm(start)
        up = start / radius
        east = np.array([-up[1], up[0], 0]) / np.hypot(*up[:2])
        ahead = np.cross(up, east) * np.cos(np.radians(self.heading)) + east * np.sin(np.radians(self.heading))
        return radius, up, ahead, np.cross(ahead, up)

    def state(self, time):
        radius, up, ahead, right = self.axes()
        angle = np.asarray(time)[..., None] * SPEED / radius
        position = radius * (up * np.cos(angle) + ahead * np.sin(angle)) + self.baseline * right
        return position, SPEED * (ahead * np.cos(angle) - up * np.sin(angle))

    def ground(self, time, distance):
        """Returns the points of the hills at these zero-Doppler times and ranges."""
        time, distance = np.broadcast_arrays(time, distance)
        position, right = self.state(time)[0], self.axes()[3]
        down = self.baseline * right - position
        down /= np.linalg.norm(down, axis=-1, keepdims=True)
        look = np.full(time.shape, 0.55)
        for _ in range(30):
            point = position + distance[..., None] * (down * np.cos(look)[..., None] + right * np.sin(look)[..., None])
            lon, lat, height = geodetic(point)
            look -= (height - hills(lon, lat)) / (distance * 1.11 * np.sin(look))
        return point

    def seen(self, point):
        """Returns the zero-Doppler times and ranges of points."""
        radius, up, ahead, _ = self.axes()
        time = np.arctan2(point @ ahead, point @ up) * radius / SPEED
        return time, np.linalg.norm(point - self.state(time)[0], axis=-1)


def write_isce_dem(path, heights, first, step, reference="WGS84"):
    """`first` and `step` are (longitude, latitude), of the first post's centre."""
    heights.astype("<f4").tofile(path)

    def listed(**values):
        return "".join(f'<property name="{key}"><value>{value}</value></property>\n' for key, value in values.items())

    axes = "".join(
        f'<component name="coordinate{n + 1}">\n{listed(startingvalue=first[n], delta=step[n])}</component>\n'
        for n in range(2)
    )
    sizes = listed(width=heights.shape[1], length=heights.shape[0], number_bands=1, data_type="FLOAT", scheme="BIP")
    text = f"<imageFile>\n{sizes}{listed(byte_order='l', reference=reference)}{axes}</imageFile>\n"
    path.with_name(path.name + ".xml").write_text(text)


@dataclasses.dataclass(frozen=True)
class Date:
    """One acquisition. Its bursts start `delay` lines late, and its swaths `farther` samples farther."""

    day: int = 1
    track: Track = Track()
    shift: tuple = (0, 0)
    delay: float = 0
    farther: float = 0
    coherence: float = 1
    lines: int = 400
    samples: int = 150

    def stamp(self, time):
        return str(np.datetime64(f"2021-03-{self.day:02}") + np.timedelta64(round((NOON + time) * 1e9), "ns"))

    def start(self, swath, burst):
        """Returns a burst's first time and range. Swaths count from 1, and bursts from 0."""
        line, sample = 0.75 * self.lines * burst + 20 * (swath - 1), 0.8 * self.samples * (swath - 1)
        return (line + self.delay) * DT, NEAR + (sample + self.farther) * DR

    def pixels(self, swath, burst):
        from scipy.interpolate import RectBivariateSpline
        from scipy.ndimage import map_coordinates

        first_time, near = self.start(swath, burst)
        lines, samples = np.arange(self.lines) - self.shift[0], np.arange(self.samples) - self.shift[1]
        coarse = np.arange(-16, self.lines + 17, 8), np.arange(-16, self.samples + 17, 8)
        points = self.track.ground(first_time + DT * coarse[0][:, None], near + DR * coarse[1])
        time, distance = (
            RectBivariateSpline(*coarse, values)(lines, samples)
            for values in dataclasses.replace(self.track, baseline=0).seen(points)
        )
        places = [4 * (time / DT + 20), 4 * ((distance - NEAR) / DR + 40)]
        ground, own = (
            map_coordinates(fine_speckle(seed), places, prefilter=False, mode="grid-wrap") for seed in (0, self.day)
        )
        # The sweep is that of the first date, as if the bursts were synchronised perfectly.
        from_middle = time - Date(lines=self.lines).start(swath, burst)[0] - self.lines // 2 * DT
        rate = 2 * SPEED * np.radians(STEERING_DEG) / WAVELENGTH
        sweep = np.pi * rate / (1 - rate / FM_RATE) * from_middle**2 + 2 * np.pi * CENTROID * from_middle
        phase = sweep - 4 * np.pi * (near + DR * samples - distance) / WAVELENGTH
        return np.round(300 * (self.coherence * ground + np.sqrt(1 - self.coherence**2) * own) * np.exp(1j * phase))

    def states(self):
        times = np.arange(-30, 41, 10.0)
        return zip(map(self.stamp, times), *self.track.state(times), strict=True)

    def annotation(self, swath, bursts):
        def parts(vector):
            return "".join(f"<{axis}>{value!r}</{axis}>" for axis, value in zip("xyz", vector.tolist(), strict=True))

        def valid(sample):
            return " ".join(map(str, [-1] * 6 + [sample] * (self.lines - 11) + [-1] * 5))

        orbit = "".join(
            f"<orbit><time>{time}</time><position>{parts(p)}</position><velocity>{parts(v)}</velocity></orbit>\n"
            for time, p, v in self.states()
        )
        listed = "".join(
            f"<burst><azimuthTime>{self.stamp(self.start(swath, n)[0])}</azimuthTime>\n"
            f"<firstValidSample>{valid(3)}</firstValidSample>\n"
            f"<lastValidSample>{valid(self.samples - 3)}</lastValidSample></burst>\n"
            for n in bursts
        )
        when = f"<azimuthTime>{self.stamp(0)}</azimuthTime><t0>0.0056</t0>"
        return f"""<?xml version="1.0" encoding="UTF-8"?>
<product><adsHeader><missionId>S1A</missionId><missionDataTakeId>{self.day}</missionDataTakeId></adsHeader>
<generalAnnotation><productInformation><rangeSamplingRate>{LIGHT / 2 / DR}</rangeSamplingRate>
<radarFrequency>{LIGHT / WAVELENGTH}</radarFrequency><azimuthSteeringRate>{STEERING_DEG}</azimuthSteeringRate>
</productInformation><orbitList>{orbit}</orbitList><azimuthFmRateList>
<azimuthFmRate>{when}<c0>{FM_RATE}</c0><c1>0</c1><c2>0</c2></azimuthFmRate></azimuthFmRateList></generalAnnotation>
<imageAnnotation><imageInformation><slantRangeTime>{2 * self.start(swath, 0)[1] / LIGHT}</slantRangeTime>
<azimuthTimeInterval>{DT}</azimuthTimeInterval></imageInformation></imageAnnotation>
<dopplerCentroid><dcEstimateList><dcEstimate>{when}<dataDcPolynomial>{CENTROID} 0 0</dataDcPolynomial></dcEstimate>
</dcEstimateList></dopplerCentroid><swathTiming><linesPerBurst>{self.lines}</linesPerBurst>
<samplesPerBurst>{self.samples}</samplesPerBurst><burstList>{listed}</burstList></swathTiming></product>
"""

    def write(self, path, swaths=(1,), bursts=(0, 1), is_noise=False):
        for folder in ["annotation", "measurement"]:
            (path / folder).mkdir(parents=True)
        for swath in swaths:
            name = f"s1a-iw{swath}-slc-vv-001"
            (path / "annotation" / f"{name}.xml").write_text(self.annotation(swath, bursts))
            pixels = [speckle(self.lines, self.samples) if is_noise else self.pixels(swath, n) for n in bursts]
            write_tiff(path / "measurement" / f"{name}.tiff", np.concatenate(pixels))
        return path

    def write_orbit(self, folder, kind="POEORB", made="20210401T000000"):
        def parts(prefix, vector):
            return "".join(f"<{prefix}{a}>{v!r}</{prefix}{a}>" for a, v in zip("XYZ", vector.tolist(), strict=True))

        listed = "".join(f"<OSV><UTC>UTC={t}</UTC>{parts('', p)}{parts('V', v)}</OSV>\n" for t, p, v in self.states())
        day = f"202103{self.day:02}"
        folder.mkdir(exist_ok=True)
        path = folder / f"S1A_OPER_AUX_{kind}_OPOD_{made}_V{day}T115930_{day}T120040.EOF"
        path.write_text(
            f"<Earth_Explorer_File><Data_Block><List_of_OSVs>\n{listed}</List_of_OSVs></Data_Block></Earth_Explorer_File>\n"
        )
        return path


@functools.lru_cache(maxsize=8)
def fine_speckle(seed):
    """Returns the cubic B-spline of speckle that fills 55% of both bands, with 4 samples for each pixel."""
    shape = 1080, 360
    rows, columns = (np.flatnonzero(np.abs(np.fft.fftfreq(4 * side)) < 0.275 / 4) for side in shape)
    parts = np.random.default_rng(seed).normal(size=(2, len(rows), len(columns)))
    spectrum = np.zeros([4 * side for side in shape], np.complex64)
    spectrum[np.ix_(rows, columns)] = (parts[0] + 1j * parts[1]) / np.sqrt(parts[0].size)
    from scipy.fft import ifft2

    return ifft2(spectrum, norm="forward")


def write_hills(path, track=Track(), lines=1100, samples=300):
    """Writes an ISCE DEM under a scene, whose longitudes go on past 180."""
    lon, lat, _ = geodetic(
        track.ground(np.array([[-60], [lines + 60]]) * DT, NEAR + np.array([-250, samples + 250]) * DR)
    )
    step = 3e-4 / np.cos(np.radians(lat.mean())), -3e-4
    lons, lats = np.arange((lon % 360).min(), (lon % 360).max(), step[0]), np.arange(lat.max(), lat.min(), step[1])
    write_isce_dem(path, hills(lons, lats[:, None]), (lons[0], lats[0]), step)


def write_small_stack(folder):
    """Writes first.SAFE and second.SAFE with noise for pixels, their orbit files, and hills.dem."""
    for name, date in [("first", Date(1)), ("second", Date(13, Track(baseline=2)))]:
        dataclasses.replace(date, lines=48, samples=40).write(folder / f"{name}.SAFE", is_noise=True)
        date.write_orbit(folder / "orbits")
    write_hills(folder / "hills.dem", lines=90, samples=40)
    return ["coregister", "first.SAFE", "second.SAFE", "--dem", "hills.dem", "--orbits", "orbits"]


def raster(path):
    """Returns any raster of a stack, as [lines, samples] or [lines, bands, samples]."""
    header = dict(line.split(" = ") for line in path.with_name(path.name + ".hdr").read_text().splitlines()[1:])
    values = np.fromfile(path, {"4": "<f4", "5": "<f8", "6": "<c8"}[header["data type"]])
    return values.reshape(int(header["lines"]), int(header["bands"]), -1).squeeze()


def slc(folder, date):
    return raster(folder / "SLC" / date / f"{date}.slc")


def coherence(first, second):
    """Returns one complex coherence, over the pixels that neither image fills."""
    both = (first != 0) & (second != 0)
    a, b = first[both].astype(complex), second[both].astype(complex)
    return np.vdot(b, a) / np.sqrt(np.vdot(a, a).real * np.vdot(b, b).real)
