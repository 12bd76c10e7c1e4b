"""Truth tables that could be misread: each gives the right score, or an error that says why not."""

import csv
import os
import resource

import numpy as np
import pytest

from cli_support import json_of
from data_support import Probe
from support import run_skerry

CLASSES = [2, 0, 1]
OTHERS = [0, 1, 2]


class Case:
    """Samples 0.npy, 1.npy, ..., for which the model answers CLASSES."""

    def __init__(self, root):
        self.root = root
        self.model = Probe(root, [1, 3]).model
        np.save(root / "all.npy", np.eye(3, dtype="f4")[CLASSES])

    def folder(self, name, classes=CLASSES):
        (self.root / name).mkdir(parents=True, exist_ok=True)
        for i, n in enumerate(classes):
            np.save(self.root / name / f"{i}.npy", np.eye(3, dtype="f4")[n])
        return name

    def arguments(self, data, table, labels):
        if table is not None:
            (self.root / "truth.csv").write_text(table)
        flags = ["--data", self.root / data, "--truth", self.root / "truth.csv"]
        if labels:
            (self.root / "labels.txt").write_text("\n".join(labels))
            flags += ["--labels", self.root / "labels.txt"]
        return ["eval", self.model, *flags]

    def top1(self, data, table=None, labels=()):
        return json_of(*self.arguments(data, table, labels))["top1"]

    def error(self, data, table=None, labels=()):
        return run_skerry(*self.arguments(data, table, labels), status=1).stderr


@pytest.fixture
def case(tmp_path):
    return Case(tmp_path)


def rows(pattern, classes=CLASSES):
    return "".join(pattern.format(i=i, n=n) + "\n" for i, n in enumerate(classes))


@pytest.mark.parametrize(
    ("data", "listed"),
    [
        ("test", "train/{i}.npy"),
        ("test", "train\\{i}"),
        ("monday", "tuesday/{i}.npy"),
        ("test", "/mnt/elsewhere/train/{i}.npy"),
        ("val2017", "D:\\coco\\train2017\\{i}.npy"),
        ("test/images", "train/images/{i}.npy"),
        ("monday/images", "here/images/{i}.npy"),
        ("monday", "ROOT/here/images/{i}.npy"),
    ],
)
def test_a_table_of_another_folder_is_refused(case, data, listed):
    case.folder("here/images", OTHERS)
    table = rows(listed + ",{n}", [0, 0, 1]).replace("ROOT", str(case.root))
    assert "is in another folder" in case.error(case.folder(data), table)


def test_a_longer_table_of_a_folder_with_another_name_is_refused(case):
    table = rows("/mnt/elsewhere/{i}.npy,{n}", [*OTHERS, 0])
    assert "is in another folder" in case.error(case.folder("photos"), table)


@pytest.mark.parametrize("above", ["", "./", "../", "/mnt/elsewhere/", "C:\\set\\"])
def test_a_table_of_several_folders_gives_each_file_its_own_line(case, above):
    table = rows(above + "train/{i}.npy,{n}", OTHERS) + rows(above + "test/{i}.npy,{n}")
    assert case.top1(case.folder("set/test"), table) == 1
    assert case.top1(case.folder("set/train", OTHERS), table) == 1
    assert case.top1("set", table) == 1


def test_a_file_is_not_given_the_line_of_its_namesake(case):
    table = "/mnt/a/0.npy,2\n/mnt/a/1.npy,0\n/mnt/b/2.npy,0\n"
    assert "has no line for" in case.error(case.folder("a"), table)


def test_a_bare_name_is_the_file_in_the_data_folder_itself(case):
    case.folder("data/more", OTHERS)
    table = rows("{i}.npy,{n}") + rows("more/{i}.npy,{n}", OTHERS)
    assert case.top1(case.folder("data"), table) == 1


def test_a_link_to_the_listed_folder_is_that_folder(case):
    (case.root / "current").symlink_to(case.folder("monday"))
    assert case.top1("current", rows("monday/{i}.npy,{n}")) == 1


@pytest.mark.parametrize("data", ["files", "all.npy"])
@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("label,id", "{n},{i}"),
        ("id,label", "{i},{n}"),
        ("Class;Image ID", "{n};{i}"),
        ("digit\tid", "{n}\t{i}"),
        ("label id", "{n} {i}"),
        (",label,weight", "{i},{n},1"),
        ("My results,,\n\nfold,target,index", "0,{n},{i}"),
    ],
)
def test_the_header_decides_among_columns_of_numbers(case, data, header, pattern):
    case.folder("files")
    assert case.top1(data, header + "\n" + rows(pattern)) == 1


def test_ids_go_by_name_and_not_by_order(case):
    table = "label,id\n1,2\n2,0\n0,1\n"
    assert case.top1(case.folder("files"), table) == 1
    assert "not in the order of the lines" in case.error("all.npy", table)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (rows("{n},{i}"), "columns 1 and 2 could each name the files"),
        ("id,label\n" + rows("7{i},{n}"), "no class for any file"),
        ("file,label,target\n" + rows("{i}.npy,{n},0"), "which of the columns"),
        ('"file","label"\n' + rows('"{i}","{i}.npy",{n}'), "which of the columns"),
        ("label,id\n", "classes for 0 samples"),
        ('0.npy,2\n1.npy,"0\n2.npy,1\n', "line 2 opens a quote"),
    ],
)
def test_a_table_in_doubt_is_refused(case, table, words):
    assert words in case.error(case.folder("files"), table)


def test_a_number_and_a_name_must_agree(case):
    table = "file,class_id,class_name\n0.npy,2,cat\n1.npy,0,ant\n2.npy,1,bee\n"
    assert case.top1(case.folder("files"), table, ["ant", "bee", "cat"]) == 1
    assert "as 2 and as 'cat'" in case.error("files", table, ["cat", "bee", "ant"])


def test_one_hot_columns_go_by_their_headings(case):
    table = "ant,bee,cat\n1,0,0\n0,0,1\n0,1,0\n"
    assert case.top1("all.npy", table, ["cat", "bee", "ant"]) == 1


@pytest.mark.parametrize("pattern", ["{i}.npy,{n}", "{n}"])
def test_labels_that_are_numbers(case, pattern):
    data, names = case.folder("files"), ["1", "2", "3"]
    assert case.top1(data, rows(pattern, [3, 1, 2]), names) == 1
    assert case.top1(data, rows(pattern), names) == 1
    assert case.top1(data, rows(pattern, ["other", 1, 2]), ["1", "2", "other"]) == 1
    assert "it is ambiguous" in case.error(data, rows(pattern, [2, 1, 2]), names)

    names = ["2", "1", "0"]
    assert "it is ambiguous" in case.error(data, rows(pattern), names)
    header = "file," * ("," in pattern) + "class_{}\n"
    assert case.top1(data, header.format("index") + rows(pattern), names) == 1
    assert case.top1(data, header.format("name") + rows(pattern, [0, 2, 1]), names) == 1


def test_an_array_holds_names_as_strings_and_indices_as_integers(case):
    for truth, names in [(["3", "1", "2"], ["1", "2", "3"]), (CLASSES, ["2", "1", "0"])]:
        with open(case.root / "truth.csv", "wb") as file:
            np.save(file, truth)
        assert case.top1("all.npy", labels=names) == 1


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("separator", ",;\t|")
def test_what_pythons_csv_module_writes(case, separator, quoting):
    names = ['12" pizza', "a, b; c|d", "\N{GREEK CAPITAL LETTER OMEGA}"]
    with open(case.root / "truth.csv", "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerow(["note", "file", "label"])
        for i, n in enumerate(CLASSES):
            writer.writerow(['two\n\n# "lines"\n', f"{i}.npy", names[n]])
    assert case.top1(case.folder("files"), labels=names) == 1


def test_letter_case_is_disregarded_in_any_script(case):
    names = ["кошка", "żółw", "λύκος"]
    assert case.top1("all.npy", "\n".join(names[n].upper() for n in CLASSES), names) == 1


def test_quantize_checks_the_number_of_labels(case):
    arguments = case.arguments("all.npy", "b\nbackground\na\n", ["background", "a", "b", "c"])
    flags = ["--samples", *arguments[3:], "-o", case.root / "out.onnx"]
    assert "4 labels" in run_skerry("quantize", case.model, *flags, status=1).stderr


@pytest.mark.skipif("SKERRY_PROGRAM" in os.environ, reason="a sanitizer cannot run under a cap")
@pytest.mark.parametrize(
    ("filler", "status"),
    [("{i:07}.npy,1\n", 0), ("1\n", 1), ("1,", 1)],
    ids=["other files", "too many lines", "one line"],
)
def test_a_truth_of_200_megabytes_needs_less_than_3_gigabytes(case, filler, status):
    block = "".join(filler.format(i=i) for i in range(100_000))
    with open(case.root / "truth.csv", "w") as file:
        file.writelines([block] * (200_000_000 // len(block)))
        file.write(rows("{i}.npy,{n}") if status == 0 else "1")
    done = run_skerry(
        *case.arguments(case.folder("files"), None, ()),
        "--threads=1",
        status=status,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9, 3 * 10**9)),
    )
    (case.root / "truth.csv").unlink()
    assert "100.00%" in done.stdout if status == 0 else "but the data has 3" in done.stderr
