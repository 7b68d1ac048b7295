"""Lists of points and catalogues of images and galaxies, as people, programs and spreadsheets save them."""

import math

import pytest
from lens_text import PLAIN, REFERENCE, potfile, values
from numpy.testing import assert_array_equal


def in_degrees(x, y):
    return f"{30 - x / 3600 / math.cos(math.radians(60)):.9f} {60 + y / 3600:.9f}"


@pytest.mark.parametrize(
    "text",
    [
        # Separators
        "x,y\r\n10,7\r\n-20.5, 3\r\n,\r\n",
        "10;7;a\n-20.5;3;b",
        "X Y\n10\t7 a,b\n\n-20.5 3 # c",
        "10\t7\n-20.5\t\t3\n",
        "x;y\n10,0;7\n-20,5;3,0\n",
        "10,0\t7\n-20,5\t3\n",
        "sep=,\nx,y\n10,7\n-20.5,3\n",
        "sep=;\n10;7\n-20,5;3\n",
        "| x | y |\n|---|---|\n| 10 | 7 |\n| -20.5 | 3 |\n",
        # Titles and units
        "Arc candidates,\nx,y\n10,7\n-20.5,3\n",
        "Table 3: run 7 of 12\n\n=====\ny x\n7 10\n3 -20.5\n",
        "Arcs behind Abell 370\n10 7\n-20.5 3\n",
        '"# Arcs, x and y",\n10,7\n-20.5,3\n',
        "x,y\narcsec,arcsec\n10,7\n-20.5,3\n",
        "id x y\n[arcsec] [arcsec]\n-- --- ---\n1 10 7\n2 -20.5 3\n",
        "id y (arcsec) x (arcsec)\n1 7 10\n2 3 -20.5\n",
        "x y\n10 7\nx y\n-20.5 3\n",
        # Headings in comments, and comments that are none
        "# id x y\n1 10 7\n2 -20.5 3\n",
        "# y x\n# arcsec arcsec\n7 10\n3 -20.5\n",
        "# Columns: y, x\n7 10\n3 -20.5\n",
        "#,x,y\n1,10,7\n2,-20.5,3\n",
        "# 1 NUMBER\n# 2 X offset [arcsec]\n# 3 Y offset [arcsec]\n1 10 7\n2 -20.5 3\n",
        "# x and y\n10 7 2\n-20.5 3 2\n",
        "# x y\n10 7 2\n-20.5 3 2\n",
        "# xc yc in arcsec\n# Converted from x y in pixels, and sorted by y, x\n10 7 2\n-20.5 3 2\n",
        '"x ("")","y ("")"\n10,7\n-20.5,3\n',
        "#REFERENCE 3 30 60\n10 7\n-20.5 3\n",
        # Row labels, and names or cells with blanks
        "\tx\ty\n0\t10\t7\n1\t-20.5\t3\n",
        ",x,y\n0,10,7\n1,-20.5,3\n",
        '"x" "y"\n"1" 10 7\n"2" -20.5 3\n',
        "source id\tx\ty\tz\n1\t10\t7\t2.5\n2\t-20.5\t3\t2.5\n",
        "source id\tx\ty\narc 1\t10\t7\n2\t-20.5\t3\n",
        'name,mag,x,y\n"A370, ""arc"", #1",22,10,7\nb,21,-20.5,3\n',
        'name mag x y\n"arc 1" 22 10 7\nb 21 -20.5 3\n',
        "\tx\t\ty\n\t10\t\t7\n  -20.5\t3\n",
        "mag,x,y\n#N/A,10,7\n#DIV/0!,-20.5,3\n",
        "x y note\n10 7\n-20.5 3 far\n",
        '"mag" "x" "y"\n"1" 22 10 7\n"2" 21 -20.5 3\n',
        '"x" "y"\n"north" 10 7\n"south" -20.5 3\n',
        "id\t\tx\ty\tz\nA370-1.1\t10\t7\t2.5\nA370-1.2\t-20.5\t3\t2.5\n",
        "id  x\ty\na\t10\t7\nb\t-20.5\t3\n",
        '"id","x","y","z"\n"a",10,7,2.5,\n"b",-20.5,3,2.5,\n',
    ],
)
def test_points_in_every_form(startile, text):
    expected = values(startile, REFERENCE + PLAIN)
    assert_array_equal(values(startile, REFERENCE + PLAIN, text), expected)


@pytest.mark.parametrize(
    "text",
    [
        '"id","Y","mag","X","z"\nA,7,24,10,2\nB,3,,-20.5,2\n',
        "x\ty\tmag\tz\n10\t7\t\t2\n-20.5\t3\t24\t2\n",
        "# x y mag zspec\n10 7 25.1 2\n-20.5 3 24 2\n",
        "# x y z_true\n10 7 2\n-20.5 3 2\n",
        "x y z redshift\n10 7 25.1 2\n-20.5 3 24 2\n",
    ],
)
def test_a_heading_picks_the_redshift(startile, text):
    expected = values(startile, PLAIN)
    assert_array_equal(startile.points("m.par", startile.write("h.txt", text), "--zs", "column"), expected)


def test_a_heading_vouches_for_arcsec_that_look_like_degrees(startile):
    assert values(startile, REFERENCE + PLAIN, "# x y\n30 60\n")[0, :2].tolist() == [30, 60]
    assert len(values(startile, REFERENCE + PLAIN, "30 60\n10 7\n")) == 2
    assert len(values(startile, "runmode\nreference 3 0 0\nend\n" + PLAIN, "0.01 0.02\n")) == 1


@pytest.mark.parametrize(
    "text, flags, naming",
    [
        ("1 2\n3\n", "2", "p.txt:2"),
        ("1,5 2,5\n", "2", "p.txt:1"),
        ("1 inf\n", "2", "p.txt:1"),
        ("1O.5 7\n1 2\n", "2", "p.txt:1"),
        ("lon lat\n1 2\n", "2", "p.txt:1"),
        ("1,2\n#N/A,2\n", "2", "p.txt:2"),
        ("x y\n7 -24 12.5\n", "2", ["p.txt:2", "3 cells"]),
        ("x,y\n-24,0,12,5\n", "2", "p.txt:2"),
        ("source id x y z\n1 10 7 2.5\n", "2", "p.txt:2"),
        ("id mag x y z\n1 24 10 7 2\n2 10 7 2\n", "2", "p.txt:3"),
        ("id,x,y\na,1,2\nb,#DIV/0!,2\n", "2", "#DIV/0!"),
        ("id,x,y\na,1,2\nb,3,4\nTotal,4,6\n", "2", "Total"),
        ("10 7 2\n-20.5 3", "2", "cut short"),
        ("x y x\n1 2 3\n", "2", "two columns"),
        ("# id x y\n1 10 7 24\n", "2", "p.txt:1"),
        ("# id xs ys\n1 10 7\n", "2", "p.txt:1"),
        ("# idx dx dy\n1 10 7\n", "2", "p.txt:1"),
        ("# y_img x_img\n7 10\n", "2", "p.txt:1"),
        ("# The columns are id, x, y in arcsec\n1 10 7\n", "2", "p.txt:1"),
        ("# x, y in arcmin\n1 2\n", "2", "arcmin"),
        ("# x_px y_px\n1 2\n", "2", "pixels"),
        ("# X_IMAGE Y_IMAGE\n1 2\n", "2", "pixels"),
        ("id,x,y\na,1,2\nb,3,4\nMean,2,3\n", "2", "Mean"),
        ("# x y\n10 7\n# y x\n3 -20.5\n", "2", "p.txt:3"),
        ("x;y\n1,234;7.5\n", "2", "thousands"),
        ("x,y\narcmin,arcmin\n1,2\n", "2", "arcmin"),
        ("id x y\ndeg deg\n1 1 2\n", "2", "deg"),
        ("# x[pix] y[pix]\n1 2\n", "2", "pixels"),
        ("# - {name: x, unit: mas, datatype: float64}\nx y\n1 2\n", "2", "mas"),
        ("x,y\n1,2\narcsec,arcsec\n", "2", "p.txt:3"),
        ("x y\n1 2\n- -\n", "2", "p.txt:3"),
        ("ra dec\n1 2\n", "2", "--sky"),
        ("# ra dec\n1 2\n", "2", "--sky"),
        ("30.006 60.003\n", "2", "--sky"),
        ("30.006 60.003\n30.5 60.2\n", "2", "--sky"),
        ("#REFERENCE 0\n1 2\n", "2", "--sky"),
        ("#REFERENCE 3 30 60\n30 60\n", "2 --sky", "--sky"),
        ("x y\n30 60\n", "2 --sky", "--sky"),
        ("10 7\n", "2 --sky", "degree"),
        ("1.1 30.006 60.003 1 1 0 2\n", "2", "id"),
        ("x y mag\n1 2 24\n", "column", "redshift"),
        ("1 2 25.1\n", "column", "magnitude"),
        ("x y z\n1 2 99\n", "column", "missing"),
        ("x y z\n1 2 999\n", "column", "missing"),
        ("1 2\n", "column", "p.txt:1"),
        ("1 2 -99\n", "column", "p.txt:1"),
        ("1 2 0.1\n", "column", "--zs"),
        ("", "0.1", "--zs"),
        ("1 2\n", "2 -o p.txt", "p.txt"),
        pytest.param("1 2 " * 300000, "2", "1 MiB", id="long line"),
    ],
)
def test_bad_points_are_refused(startile, text, flags, naming):
    inputs = startile.write("m.par", REFERENCE + PLAIN), startile.write("p.txt", text)
    startile.refuses("lens", "points", *inputs, "--zs", *flags.split(), naming=naming)


def test_degrees_need_a_reference(startile):
    inputs = startile.write("m.par", PLAIN), startile.write("p.txt", "1 2\n")
    startile.refuses("lens", "points", *inputs, "--zs", 2, "--sky", naming="reference")


NORTH, SOUTH = in_degrees(10, 7), in_degrees(-8, -9)
DEGREES = f"1.1 {NORTH} 2\n1.2 {SOUTH} 2\n"
ARCSEC = "1.1 10 7 2\n1.2 -8 -9 2\n"


def lenstool_rows(rows):
    return rows.replace(" 2\n", " 1 1 0 2 25\n")


@pytest.mark.parametrize(
    "text",
    [
        lenstool_rows(DEGREES),
        "# id x y a b theta z mag\n" + lenstool_rows(DEGREES),
        "# id RA Dec z a b mag\n" + DEGREES.replace(" 2\n", " 2 1 1 25\n"),
        "# id x y z\n" + ARCSEC,
        'ID,"R.A. (deg, J2000)",Decl. [deg J2000],z\n' + DEGREES.replace(" ", ","),
        "#REFERENCE 3 30 60\nid RA Dec z\n" + ARCSEC,
        "#REFERENCE 1 02:00:00 60:00:00\n" + lenstool_rows(ARCSEC),
        ("#REFERENCE 3 30.0 60.0\n" + lenstool_rows(ARCSEC)).replace(" ", ";").replace(".", ","),
        ("id RA Dec z\n" + DEGREES).replace(" ", ";").replace(".", ","),
        ("sep=,\nImages   \nid RA Dec z\n deg deg \n" + DEGREES).replace(" ", ","),
    ],
)
def test_images_in_every_form(startile, text):
    found = startile.json("lens", "check", startile.write("m.par", REFERENCE + PLAIN), startile.write("i.cat", text))
    rows = [(row["id"], round(row["x"], 4), round(row["y"], 4), row["z"]) for row in found["images"]]
    assert rows == [("1.1", 10, 7, 2), ("1.2", -8, -9, 2)]


@pytest.mark.parametrize(
    "text, naming",
    [
        ("#REFERENCE 3 30 60\nid RA Dec z\n" + DEGREES, "#REFERENCE"),
        ("#REFERENCE 3 30 60\n" + lenstool_rows(DEGREES), "#REFERENCE"),
        ("#REFERENCE 3 130 60\n" + lenstool_rows(ARCSEC), "#REFERENCE"),
        ("#REFERENCE 0\n" + lenstool_rows(ARCSEC), "#REFERENCE"),
        ("#REFERENCE 2 30 60\n" + lenstool_rows(ARCSEC), "#REFERENCE"),
        (lenstool_rows(ARCSEC), "#REFERENCE"),
        (DEGREES.replace(" 2\n", " 2 1 1 25\n"), "magnitude"),
        ("# id RA Dec z\n" + DEGREES.replace(" 2\n", " 2 1 1 3\n"), "i.cat:1"),
        ("id RA Dec z\n- hms dms -\n" + DEGREES, "hours"),
        ("id RA Dec z\n" + DEGREES.replace(" 2\n", " 3\n", 1), ["i.cat:3", "system"]),
    ],
)
def test_bad_images_are_refused(startile, text, naming):
    inputs = startile.write("m.par", REFERENCE + PLAIN), startile.write("i.cat", text)
    startile.refuses("lens", "check", *inputs, naming=naming)


def test_the_knots_of_a_galaxy_are_systems_of_their_own(startile):
    ids = ["1.1a", "1.1b", "1.2a", "1.2b", "2A", "2B", "3.1", "3.10", "Ca", "Cb"]
    rows = "".join(f"{name} {10 + n} 7 2\n" for n, name in enumerate(ids))
    model = startile.write("m.par", PLAIN + "image\nz_m_limit 1 1.2a 0 3 0 0\nend\n")
    found = startile.json("lens", "check", model, startile.write("i.cat", "id x y z\n" + rows))["images"]
    assert [(row["system"], row["z"]) for row in found[::2]] == [("1.1", 2), ("1.2", 3), ("2", 2), ("3", 2), ("C", 2)]
    assert len(found) == len(ids)


def test_images_in_degrees_need_a_reference(startile):
    inputs = startile.write("m.par", PLAIN), startile.write("i.cat", lenstool_rows(DEGREES))
    startile.refuses("lens", "check", *inputs, naming="`reference`")


def test_a_redshift_limit_may_be_off(startile):
    model = startile.write("m.par", REFERENCE + PLAIN + "image\nz_m_limit 0 1 0 3 0 0\nend\n")
    found = startile.json("lens", "check", model, startile.write("i.cat", lenstool_rows(DEGREES)))
    assert found["images"][0]["z"] == 2


@pytest.mark.parametrize(
    "text",
    [
        "# ID X Y a b theta F160W lum\n7 2.5 -3 2 1 30 19 0\n",
        "# mag angle b a y x\n19 30 1 2 -3 2.5\n",
        "sep=;\nMembers;;;;;;\nid;x;y;a;b;angle;mag\n;arcsec;arcsec;pix;pix;deg;mag\n7;2,5;-3;2;1;30;19\n",
    ],
)
def test_galaxies_in_every_form(startile, text):
    startile.write("members.cat", "7 2.5 -3 2 1 30 19\n")
    expected = values(startile, potfile())
    startile.write("members.cat", text)
    assert_array_equal(values(startile, potfile()), expected)


def test_a_column_of_row_numbers_is_not_taken_for_x(startile):
    words = ["lens", "points", startile.write("m.par", PLAIN), "p.csv", "--zs", 2]
    startile.write("p.csv", "1;-14,1;3,1\n2;-12,1;5,1\n3;7,5;2,2\n")
    startile.refuses(*words, naming=["p.csv", "`id x y`"])
    assert values(startile, PLAIN, "0 0.5 2\n1 1 2\n2 1.5 2\n")[:, 0].tolist() == [0, 1, 2]


def test_a_degree_sign_as_excel_saves_it(startile):
    rows = f"RA (°);Dec (°)\n{in_degrees(10, 7).replace(' ', ';')}\n"
    expected = values(startile, REFERENCE + PLAIN, rows, "--sky")
    assert_array_equal(values(startile, REFERENCE + PLAIN, rows.encode("cp1252"), "--sky"), expected)


def test_a_halo_below_fini_is_not_read_and_is_named(startile):
    assert_array_equal(values(startile, PLAIN + "fini\n" + PLAIN), values(startile, PLAIN))
    startile.write("m.par", PLAIN + "fini\n" + PLAIN)
    assert "below `fini`" in startile.ok("lens", "points", "m.par", "p.txt", "--zs", 2).stderr
