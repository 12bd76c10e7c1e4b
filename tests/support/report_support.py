"""Reads the pages of `--report`, and the graphs that Graphviz draws."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")

# Every element and attribute that a page has use for. None of them runs or fetches anything.
TAGS = """html head meta title style body header nav main div p h1 h2 a dl dt dd span table thead
    tbody tr th td wbr svg path polygon polyline rect text g circle details summary figure
    figcaption b i pre"""
ATTRIBUTES = """lang charset http-equiv content name class id href style viewBox d points transform
    x y width height rx fill-opacity cx cy r title preserveAspectRatio"""


def read_page(path):
    """Pages are also well-formed XML, whose parser forgives nothing."""
    page = ElementTree.parse(path).getroot()
    ids = [element.get("id") for element in page.iterfind(".//*[@id]")]
    assert len(ids) == len(set(ids))
    for element in page.iter():
        assert element.tag in TAGS.split()
        assert set(element.attrib) <= set(ATTRIBUTES.split())
    assert {link.get("href") for link in page.iter("a")} <= {f"#{name}" for name in ids}
    assert not any(word in page.findtext("head/style") for word in ("url(", "@import"))
    return page


def text_of(element):
    return "".join(element.itertext())


def rows_of(page, first_title, *others):
    """The rows of the table that starts with that column and has the others, as dicts by title."""
    (table,) = (
        t
        for t in page.iter("table")
        if t.findtext("thead/tr/th") == first_title and {*others} <= {*map(text_of, t.iter("th"))}
    )
    titles = [text_of(cell) for cell in table.iter("th")]
    return [
        dict(zip(titles, map(text_of, row), strict=True), id=row.get("id"))
        for row in table.iterfind("tbody/tr")
    ]


def figures_of(page):
    return {item.findtext("dt"): item.findtext("dd") for item in page.iterfind(".//dl/div")}


def drawn_by_graphviz(source):
    """The lines of text in each box, and the number of arrows."""
    svg = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg", source]))
    boxes = svg.iterfind(".//{*}g[@class='node']")
    lines = [[text.text for text in box.iterfind("{*}text")] for box in boxes]
    return lines, len(svg.findall(".//{*}g[@class='edge']"))


# As a model has them, and as they should show.
NAMES = {
    name: name
    for name in (
        "</script></style></title></svg><script>alert(1)</script>",
        "\"' onload='x\"]; a -> b; {} <!-- ]]>",
        "\\N \\l &amp; &#60; ends in \\",
        "畳み込み",
    )
} | {"line\nbreak\x1b\0": r"line\x0abreak\x1b\x00", "stray@@": r"stray\xff\xc0"}
