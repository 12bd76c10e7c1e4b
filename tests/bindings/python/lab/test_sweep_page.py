"""A sweep's page, from records that no job had to make."""

import re

import pytest

from report_support import NAMES, figures_of, read_page, rows_of, text_of
from skerry.lab.sweep._file import PRECISIONS
from skerry.lab.sweep._page import page_text
from skerry.lab.sweep._plan import AS_GIVEN


def record(row, latency_ms, top1, **more):
    fixed = {"model": "m", "settings": {}, "precision": "fp32", "target": None, "device": "local"}
    figures = {"timing": "measured", "memory": None, "memory_bytes": None, "error": None}
    return {"row": row, "latency_ms": latency_ms, "top1": top1, **fixed, **figures, **more}


@pytest.fixture
def page_of(tmp_path):
    def read(records):
        (tmp_path / "page.html").write_text(page_text("sweep", records, []), "utf-8")
        return read_page(tmp_path / "page.html")

    return read


def places(page):
    styles = (point.get("style") for point in page.find(".//figure").iter("a"))
    return sorted(tuple(map(float, re.findall(r"[\d.]+", style))) for style in styles)


def test_each_precision_has_a_look_of_its_own(page_of):
    precisions = [*PRECISIONS, AS_GIVEN]
    page = page_of([record(i, i, 0.5, precision=p) for i, p in enumerate(precisions, 1)])
    looks = {point.get("class") for point in page.find(".//figure").iter("a")}
    assert len(looks) == len(precisions)
    for look in looks:
        assert re.search(rf"\.{look}\b[^{{]*{{ background:", page.findtext("head/style"))
    assert [text_of(key) for key in page.iterfind(".//figcaption/span")] == precisions


def test_a_wide_range_of_costs_gets_a_logarithmic_axis(page_of):
    narrow = page_of([record(1, 10, 0.5), record(2, 30, 1.0)])
    assert narrow.findtext(".//figcaption/b") == "Measured latency"
    assert places(narrow) == [(25, 16.7), (75, 100)]

    wide = page_of([record(1, 1, 0.5), record(2, 10, 0.5), record(3, 100, 0.5)])
    assert wide.findtext(".//figcaption/b") == "Measured latency, logarithmic"
    assert [left for left, _ in places(wide)] == [0, 50, 100]
    ticks = [text_of(tick) for tick in wide.iterfind(".//div[@class='columns scatter']/div")]
    assert ticks == ["1 ms", "10 ms", "100 ms"]


def test_points_in_one_place_share_a_label(page_of):
    page = page_of([record(1, 5, 0.9), record(2, 5, 0.9), record(3, 1, 0.2)])
    labels = page.iterfind(".//div[@class='columns scatter']/b")
    assert sorted(map(text_of, labels)) == ["1, 2", "3"]


def test_names_stay_text(page_of):
    name = next(iter(NAMES))
    page = page_of([record(1, 2, 0.5, model=name), record(2, 3, None, model=name, error=name)])
    assert [row["Model"] for row in rows_of(page, "Row")] == [name, name]
    assert figures_of(page)["Most accurate"] == "50.00%"
    assert f"Row 2: {name}" in text_of(page)
