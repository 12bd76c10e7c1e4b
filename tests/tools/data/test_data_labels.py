"""Label and truth files as people save them."""

import gzip
import json
import unicodedata

import numpy as np
import pytest

from data_support import Probe, idx_bytes
from support import run_skerry

NAMES = ["tench, Tinca tinca", "great white shark", "jack-o'-lantern", "crème brûlée"]
CLASSES = [2, 0, 3, 1, 1]
FILES = ["1.npy", "2.npy", "10.npy", "Zoë's one, two.npy", "b c.npy"]
SCORES = np.eye(4, dtype=np.float32)[CLASSES]


def lines(pattern, above=""):
    return above + "".join(pattern.format(i=i, name=name) + "\n" for i, name in enumerate(NAMES))


LABELS = {
    "list": json.dumps(NAMES),
    "object": json.dumps(dict(reversed(list(enumerate(NAMES)))), ensure_ascii=False, indent=2),
    "pairs": json.dumps({i: [f"n0144076{i}", name] for i, name in enumerate(NAMES)}),
    "config": json.dumps({"depths": [3, 4], "id2label": dict(enumerate(NAMES))}),
    "commented": "// The classes\n" + json.dumps(NAMES),
    "by name": json.dumps({name: i for i, name in enumerate(NAMES)}),
    "lines": lines("{name}"),
    "blank lines": lines(" {name} \n", "\n"),
    "column": lines('"{name}";;', "label\n"),
    "synsets": lines("n0144076{i} {name}"),
    "numbered": lines("{i} {name}"),
    "csv": lines('{i},"{name}"', "id,name\n"),
    "wide": lines('{i},/m/0{i},"{name}",yes', "index,mid,display_name,checked\n"),
    "name first": lines('"{name}",{i},red', "name,id,colour\n"),
    "no index": lines("red;{name}", "Classes, 2nd try\ncolour;name\n"),
    "python class_to_idx": repr({name: i for i, name in enumerate(NAMES)}),
    "index last": lines("{name}\t{i}"),
    "python dict": repr(dict(enumerate(NAMES))),
    "python dict in lines": "{" + lines("{i}: {name!r},") + "}",
    "python list": repr(NAMES),
}


@pytest.fixture
def probe(tmp_path):
    (tmp_path / "data").mkdir()
    for name, scores in zip(FILES, SCORES, strict=True):
        np.save(tmp_path / "data" / name, scores)
    np.save(tmp_path / "scores.npy", SCORES)
    (tmp_path / "labels.json").write_text(LABELS["pairs"])
    return Probe(tmp_path, [1, 4])


def labels_read(probe, tmp_path, contents):
    (tmp_path / "labels").write_bytes(contents)
    result = probe.json("run", tmp_path / "data/1.npy", "--labels", tmp_path / "labels")
    return [top["label"] for top in sorted(result["results"][0]["top"], key=lambda t: t["index"])]


@pytest.mark.parametrize("form", LABELS)
def test_label_forms(probe, tmp_path, form):
    assert labels_read(probe, tmp_path, LABELS[form].encode()) == NAMES


@pytest.mark.parametrize("form", ["object", "lines"])
@pytest.mark.parametrize(
    ("encoding", "end"),
    [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n"), ("utf-8", "\r")],
)
def test_label_encodings(probe, tmp_path, form, encoding, end):
    text = "\ufeff" * (encoding == "utf-16-be") + LABELS[form].replace("\n", end)
    assert labels_read(probe, tmp_path, text.encode(encoding)) == NAMES


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("кошка", "cp1251"),
        ("猫", "shift_jis"),
        ("żółw", "cp1250"),
        ("crème", "cp1252"),
        ("cat", "utf-16-le"),
        ("cat", "utf-32"),
    ],
)
def test_an_encoding_is_not_guessed(probe, tmp_path, word, encoding):
    (tmp_path / "labels").write_text(f"a\nb\n{word}\nd\n", encoding)
    error = probe.error(tmp_path / "scores.npy", "--labels", tmp_path / "labels")
    assert "save it as UTF-8" in error
    assert "line 3" in error or encoding.startswith("utf")


@pytest.mark.parametrize(
    "contents",
    ["label,id\n1,0\n2,1\n3,2\n4,3\n", '{"1": 0, "2": 1, "3": 2, "4": 3}', "0 1\n1 2\n2 3\n3 4"],
)
def test_labels_that_are_numbers_are_told_from_their_indices(probe, tmp_path, contents):
    assert labels_read(probe, tmp_path, contents.encode()) == ["1", "2", "3", "4"]


@pytest.mark.parametrize(
    "names",
    [
        ["1 euro", "2 euro", "5 euro", "10 euro"],
        ["0 fingers", "1 finger", "2 fingers", "3 fingers"],
        ["0 people", "1 person", "2 people", "3 people"],
        ["0 km/h", "30 km/h", "50 km/h", "80 km/h"],
        ["0:00", "1:00", "2:00", "3:00"],
        ["left 0", "right 90", "left 180", "right 270"],
        ['"', "'", "a", 'say "b"'],
        ["class 0", "class 1", "class 2", "class 3"],
        ["[PAD]", "a", "b", "[UNK]"],
        ["3", "2", "1", "0"],
        ["#", "##ing", ",", ";"],
    ],
)
def test_labels_that_look_like_syntax(probe, tmp_path, names):
    assert labels_read(probe, tmp_path, "\n".join(names).encode()) == names


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ('["a", "b"', "not valid JSON"),
        ('{"hidden_act": "gelu"}', "id2label"),
        ('{"0": "a", "99999999999": "b"}', "classes go from 0"),
        ('{"0": "a", "1": "b", "note": "c"}', "its key 'note'"),
        ("```json\n[\n]\n```", "not valid JSON"),
        ('{"0": 1, "1": 2, "2": 0}', "ambiguous"),
        ("0,a\n1,b\n1,c\n", "class 1 twice"),
        ("[" * 100_000 + "]" * 100_000, "not a string"),
        ("\n\n", "no labels"),
        ("\1\2\3", "not a text file"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_labels(probe, tmp_path, contents, words):
    (tmp_path / "labels").write_text(contents)
    assert words in probe.error(tmp_path / "scores.npy", "--labels", tmp_path / "labels")


def table(pattern, above="", step=-1):
    rows = [
        pattern.format(i=i, file=file, stem=file[:-4], n=n, name=NAMES[n]) + "\n"
        for i, (file, n) in enumerate(zip(FILES, CLASSES, strict=True))
    ]
    return above + "".join(rows[::step])


BY_FILE = {
    "tabs": table("{file}\t{n}"),
    "csv": table('"{file}",{n}', "file,label\n"),
    "semicolons": table("{file};{name};;\n;;;", "sep=;\nMy photos;;\n\nFile;Class;;\n"),
    "spaces": table("{file}   {name}"),
    "bars": table("{file} | {n}.0"),
    "class first": table("{n} {file}"),
    "stems": table("{n}\t{stem}"),
    "paths": table("C:\\photos\\{file}\t{n}"),
    "ids": table("./{file}\tn0144076{n}"),
    "data frame": table('{i},"{file}",{n},640', ",image,label,width\n"),
    "macOS accents": unicodedata.normalize("NFD", table("{file}\t{name}")),
    "capitals": table("{file}\t{name}").upper().replace(" ", "\N{NO-BREAK SPACE}"),
    "more files": table("{file}\t{n}", "other.npy\t3\n"),
}
IN_ORDER = {
    "lines": table("{n}", step=1),
    "header": table("{name}", "y\n", step=1),
    "savetxt": table("{n:.18e}", "# classes\n", step=1),
    "numbered": table("{i},{n}", "id,label\n", step=1),
    "one line": json.dumps(CLASSES),
    "one-hot": "\n".join(",".join(map(str, row)) for row in SCORES),
}


def top1(probe, data, *flags):
    result = probe.json("eval", "--data", data, *flags)
    assert result["samples"] == len(CLASSES)
    return result["top1"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("form", [*BY_FILE, *IN_ORDER])
def test_truth_as_text(probe, tmp_path, form, encoding):
    truth = tmp_path / "truth.txt"
    truth.write_text((BY_FILE | IN_ORDER)[form], encoding, newline="\r\n")
    flags = ["--truth", truth, "--labels", tmp_path / "labels.json"]
    assert top1(probe, tmp_path / "data", *flags) == 1
    if form in IN_ORDER:
        assert top1(probe, tmp_path / "scores.npy", *flags) == 1


@pytest.mark.parametrize("suffix", [".npy", ".bin", ".gz"])
@pytest.mark.parametrize("form", ["u1", "i4", "f4", "column", "one-hot"])
def test_truth_as_an_array(probe, tmp_path, suffix, form):
    wrong = np.array([*CLASSES[:-1], 0], "i4")
    shaped = {"column": wrong[:, None], "one-hot": np.eye(4, dtype="f4")[wrong]}
    array = shaped[form] if form in shaped else wrong.astype(form)
    truth = tmp_path / f"truth{suffix}"
    if suffix == ".npy":
        np.save(truth, array)
    else:
        truth.write_bytes(array.tobytes() if suffix == ".bin" else gzip.compress(idx_bytes(array)))
    assert top1(probe, tmp_path / "scores.npy", "--truth", truth) == pytest.approx(0.8)


def test_data_and_truth_in_one_npz(probe, tmp_path):
    np.savez(tmp_path / "both.npz", x=SCORES, y=CLASSES)
    assert top1(probe, tmp_path / "both.npz", "--truth", tmp_path / "both.npz") == 1


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ("1.npy,2\n2.npy,0\n", "10.npy' and 2 more"),
        ("a.npy,2\nb.npy,0\n", "no class for any file"),
        (BY_FILE["tabs"] + "1.npy\t3\n", "lines 5 and 6"),
        (BY_FILE["spaces"], "add --labels"),
        (table("{file}\t{n}\t7"), "which of the columns"),
        ("0\n1\n2\n", "3 samples, but the data has 5"),
        ("0\n1\n2.5\n3\n0\n", "line 3: '2.5'"),
        ("1\n2\n3\n4\n1\n", "go from 0 to 3"),
    ],
)
def test_bad_truth(probe, tmp_path, contents, words):
    (tmp_path / "truth.txt").write_text(contents)
    flags = ["--data", tmp_path / "data", "--truth", tmp_path / "truth.txt"]
    assert words in run_skerry("eval", probe.model, *flags, status=1).stderr


def class_folders(root, folders):
    for i, n in enumerate(CLASSES):
        (root / folders[n]).mkdir(parents=True, exist_ok=True)
        np.save(root / folders[n] / f"{CLASSES[:i].count(n)}.npy", SCORES[i])
    return root


@pytest.mark.parametrize(
    ("folders", "with_labels"),
    [
        (["0", "1", "02", "3"], False),
        (["Zebra", "ant10", "ant2", "bee"], False),
        (["Tench", "great_white_shark", "n01440762", "crème brûlée"], True),
    ],
)
def test_class_folders(probe, tmp_path, folders, with_labels):
    flags = ["--labels", tmp_path / "labels.json"] if with_labels else []
    assert top1(probe, class_folders(tmp_path / "classes", folders), *flags) == 1


def test_missing_class_folders_are_not_guessed(probe, tmp_path):
    root = class_folders(tmp_path / "classes", ["a", "b", "c", "c"])
    assert "3 class folders" in run_skerry("eval", probe.model, "--data", root, status=1).stderr


def test_files_of_one_name_go_by_their_folder(probe, tmp_path):
    root = class_folders(tmp_path / "classes", "dcba")
    truth = tmp_path / "truth.csv"
    truth.write_text("val/d/0.npy,0\nc/0.npy,1\n1.npy,1\nb\\0.npy,2\na/0.npy,3\n")
    assert top1(probe, root, "--truth", truth) == 1
    truth.write_text("0.npy,0\n1.npy,1\n")
    done = run_skerry("eval", probe.model, "--data", root, "--truth", truth, status=1)
    assert "more of its path" in done.stderr
