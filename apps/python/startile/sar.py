"""Radar products and images, read from files by the program's own readers.

coregister     The whole job of `startile coregister`
Scene          One date's NISAR RSLC or Sentinel-1 products, for `rdr2geo` and `geo2rdr`
rdr2geo        Each pixel's ground point on a DEM, as a `Ground`
geo2rdr        The pixel at which a scene sees a ground point
Image          An image in any format that `startile resample` reads. Slicing it reads only that window
DopplerTable   The Doppler of a NISAR RSLC, for `startile.resample`
MapGrid        Where a geocoded image lies
"""

from __future__ import annotations

import dataclasses
import os
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _checks
from ._checks import Array
from ._runtime import core
from ._sar import DopplerTable, Polynomial, RangeGeometry, image_choice
from ._sar_stack import Ground, Scene, coregister, geo2rdr, rdr2geo

__all__ = ["DopplerTable", "Ground", "Image", "MapGrid", "Scene", "coregister", "geo2rdr", "rdr2geo"]

_Path = str | os.PathLike[str]

# For each of the C++ pixel types: the type of a stored number, and that of the pixels that users get.
_TYPES = [("f4", "f4"), ("f8", "f8"), ("c8", "c8"), ("i2", "c8"), ("f2", "c8")]
_POLYNOMIALS = ["az_polynomial", "rg_polynomial", "doppler", "azimuth_carrier", "range_carrier"]


@dataclasses.dataclass(frozen=True)
class MapGrid:
    """Where a geocoded image lies, in the unit of its map.

    x, y: The centre of pixel [0, 0].
    x_step, y_step: The change in x from one sample to the next, and in y from one line to the next.
    epsg: The EPSG code of the projection, or None if the reader does not know it.
    """

    x: float
    y: float
    x_step: float
    y_step: float
    epsg: int | None


def _burst(name: str, given: int | None) -> int:
    return 0 if given is None else _checks.whole(name, given, 1, 9999)


def _name(path: _Path | None) -> str | None:
    return None if path is None else os.fsdecode(path)


class Image:
    """An SLC, an interferogram or a real raster such as offsets, in a file. Opening it reads no pixels.

    `image[100:200, 50:]` reads that window of [lines, samples] as a NumPy array, and `numpy.asarray(image)` reads all.
    A declared scale is applied. A pixel that is declared to have no data is NaN if it is real, and 0 if it is complex.

    path: An ISCE, ENVI, VRT, TIFF, .npy or HDF5 image, a dataset such as "a.h5:/data/VV", or another name of GDAL's.
    frequency: "A" or "B", within a NISAR product. The default is A.
    pol: The polarisation within an HDF5 product. The default is the first present of HH, VV, HV, VH, RH and RV.

    A file that is missing or damaged raises ValueError.
    """

    path: str
    """The name that the image was opened by."""
    shape: tuple[int, int]
    """The image's (lines, samples)."""
    dtype: np.dtype[Any]
    """complex64 for any complex image, and float32 or float64 for a real one."""
    grid: MapGrid | None
    """The map coordinates of a geocoded HDF5 product or GeoTIFF, and otherwise None."""

    def __init__(self, path: _Path, *, frequency: str | None = None, pol: str | None = None) -> None:
        self.path = os.fsdecode(path)
        self._file = core.SarImage(self.path, *image_choice(frequency, pol))
        lines, samples, pixel_type, grid = self._file.layout()
        self.shape = (lines, samples)
        self._stored, self.dtype = (np.dtype(name) for name in _TYPES[pixel_type])
        self.grid = None if grid is None else MapGrid(*grid[:4], int(grid[4]) if grid[4] > 0 else None)

    def __repr__(self) -> str:
        return f"<startile.sar.Image {self.path!r}: {self.shape[0]} lines x {self.shape[1]} samples of {self.dtype}>"

    def _read(self, line: int, sample: int, lines: int, samples: int) -> Array:
        is_in_parts = self._stored != self.dtype
        stored = np.empty((lines, 2 * samples if is_in_parts else samples), self._stored)
        self._file.read(line, sample, stored.view(np.uint8))
        return stored.astype(np.float32).view(self.dtype) if is_in_parts else stored

    def __getitem__(self, window: slice | tuple[slice, slice]) -> Array:
        """Reads a slice of lines, or slices of lines and samples. With a step, only the chosen lines are read."""
        slices = window if isinstance(window, tuple) else (window, slice(None))
        if [type(each) for each in slices] != [slice, slice]:
            raise TypeError("an image takes slices of lines and samples, such as image[100:200, 50:]")
        lines, samples = (range(side)[each] for side, each in zip(self.shape, slices, strict=True))
        if lines and samples and lines.step == samples.step == 1:
            return self._read(lines[0], samples[0], len(lines), len(samples))
        pixels = np.empty((len(lines), len(samples)), self.dtype)
        if samples:
            first, last = sorted((samples[0], samples[-1]))
            for row, line in enumerate(lines):
                pixels[row] = self._read(line, first, 1, last - first + 1)[0, :: samples.step]
        return pixels

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("an image in a file cannot become an array without a copy")
        return np.asarray(self[:], dtype)

    def parameters(
        self,
        *,
        params: _Path | None = None,
        meta: _Path | None = None,
        burst: int | None = None,
        reference: _Path | None = None,
        ref_meta: _Path | None = None,
        ref_burst: int | None = None,
        flatten: bool = False,
    ) -> dict[str, Any]:
        """Returns the keywords with which `startile.resample` treats this image, the secondary, as the program does.

        The keys are az_polynomial, rg_polynomial, doppler, azimuth_carrier, range_carrier, flatten and shape. They
        hold for the whole image, and not for a window of it. shape is None unless a file gives the reference's size.
        What the program refuses raises ValueError, such as a TOPS burst without its carrier.

        params: A resample.json, whose keys override the products.
        meta: The secondary's product: a TOPS swath such as IW1.xml, or an RSLC. An RSLC is its own product by default.
        burst: The secondary's burst in `meta`, from 1. A swath of one burst needs none.
        reference: The reference SLC, for its size. If it is an RSLC, it is also the default of `ref_meta`.
        ref_meta: The reference's product, for its size and its range geometry.
        ref_burst: The reference's burst in `ref_meta`, from 1. The default is `burst`.
        flatten: Whether the resampling is to remove the geometric fringes.
        """
        for name, number, needed, product in [
            ("burst", burst, "meta", meta),
            ("ref_burst", ref_burst, "ref_meta", ref_meta),
        ]:
            if number is not None and product is None:
                raise ValueError(f"{name} needs {needed}")
        shape, polynomials, table, geometry = self._file.parameters(
            _name(params),
            _name(meta),
            _burst("burst", burst),
            _name(reference),
            _name(ref_meta),
            _burst("ref_burst", ref_burst),
            bool(flatten),
        )
        keywords: dict[str, Any] = {
            name: Polynomial(*values) for name, values in zip(_POLYNOMIALS, polynomials, strict=True)
        }
        if table is not None:
            keywords["doppler"] = DopplerTable(np.reshape(table[2], table[:2]), *table[3:])
        keywords["flatten"] = None if geometry is None else (RangeGeometry(*geometry[:3]), RangeGeometry(*geometry[3:]))
        keywords["shape"] = None if shape is None else tuple(shape)
        return keywords
