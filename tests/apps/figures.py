"""Reads a figure as a scientist would: a place from the axes' ticks, and a value from the colour bar's."""

import re
import subprocess
import xml.etree.ElementTree as ET

import numpy as np

SVG = "{http://www.w3.org/2000/svg}"
DIGITS = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789")


def number(text):
    if "π" in text:
        return {"−π": -1, "−π/2": -0.5, "π/2": 0.5, "π": 1}[text] * np.pi
    if power := re.fullmatch("(−?)(?:(.*)×)?10([⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)", text):
        text = f"{power[1]}{power[2] or 1}e{power[3]}"
    return float(text.translate(DIGITS))


class Figure:
    """The texts and their places come from STEM.svg, and the colours from STEM.png."""

    def __init__(self, folder, stem):
        self.root = ET.parse(folder / f"{stem}.svg").getroot()
        subprocess.run(["gdal_translate", "-q", "-of", "PNM", f"{stem}.png", f"{stem}.ppm"], cwd=folder, check=True)
        file = (folder / f"{stem}.ppm").read_bytes()
        width, height = map(int, file.split(maxsplit=3)[1:3])
        self.pixels = np.frombuffer(file[-3 * width * height :], np.uint8).reshape(height, width, 3).astype(int)
        groups = [group for group in self.root.iter(SVG + "g") if group.get("id", "").startswith("panel-")]
        self.pixels_per_point = 1000 / 320 if len(groups) == 1 else 512 / 200
        assert abs(width - float(self.root.get("viewBox").split()[2]) * self.pixels_per_point) <= 1
        self.panels = [Panel(self, group) for group in groups]

    def texts(self, role):
        return [text.text for text in self.root.iter(SVG + "text") if text.get("class") == role]

    def colour_at(self, x_pt, y_pt):
        return self.pixels[int(y_pt * self.pixels_per_point), int(x_pt * self.pixels_per_point)]


class Panel:
    def __init__(self, figure, group):
        self.figure, self.group = figure, group
        self.x, self.y = self.line("x-tick", "x"), self.line("y-tick", "y")  # Each maps a value to points.

    def elements(self, role):
        return [text for text in self.group if text.get("class") == role]

    def text(self, role):
        (element,) = self.elements(role)
        return element.text

    def ticks(self, role, along):
        """Their values in rising order, and their places."""
        return np.array(sorted((number(tick.text), float(tick.get(along))) for tick in self.elements(role))).T

    def line(self, role, along, stretch=lambda values: values):
        values, places = self.ticks(role, along)
        assert len(values) >= 2
        line = np.polynomial.Polynomial.fit(stretch(values), places, 1)
        assert np.abs(line(stretch(values)) - places).max() < 0.01
        return line

    def colour(self, x, y):
        return self.figure.colour_at(self.x(x), self.y(y))

    def shows(self, x, y, value, stretch=lambda values: values):
        """Whether the colour at a place is that of the value on the colour bar."""
        bar_x = float(self.elements("bar-tick")[0].get("x")) - 10
        bar_y = self.line("bar-tick", "y", stretch)(stretch(value))
        return np.abs(self.colour(x, y) - self.figure.colour_at(bar_x, bar_y)).max() <= 6

    def patch(self, x, y, reach_pt):
        """The colours of a square around a place, from the top row down."""
        scale = self.figure.pixels_per_point
        column, row, reach = (int(points * scale) for points in (self.x(x), self.y(y), reach_pt))
        return self.figure.pixels[row - reach : row + reach + 1, column - reach : column + reach + 1]
