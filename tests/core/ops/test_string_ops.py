"""Operators on strings, and casts to and from them."""

import numpy as np
import pytest
from onnx import TensorProto

import skerry
from one_node import OneNode, floats, ints, onnx_runtime, run, sample
from text_model import TextModel


def texts(*values):
    return np.array(values, object)


@pytest.mark.parametrize(("a", "b"), [((2, 1, 3), (4, 1)), ((), (2,)), ((), ()), ((0, 1), (3,))])
def test_concat(a, b):
    x, y = sample(*a, dtype=object), sample(*b, dtype=object)
    OneNode("StringConcat", x, y).gives(np.array(x + y, object))


@pytest.mark.parametrize("delimiter", [{}, {"delimiter": " "}, {"delimiter": "é-"}])
@pytest.mark.parametrize("limit", [{}, {"maxsplit": 0}, {"maxsplit": 1}])
def test_split(delimiter, limit):
    x = texts("  a b\t\nc", "", "é-xé-é-y z", "   ").reshape(2, 2)
    OneNode("StringSplit", x, outputs=2, **delimiter, **limit).agrees()


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"case_change_action": "UPPER"}, ["ÉTÉ", "ЗИМА", "IN IT"]),
        ({"case_change_action": "LOWER", "locale": "tr_TR"}, ["été", "зима", "\u0131n it"]),
        ({"stopwords": ["éTÉ", "it"]}, ["Зима", "In it"]),
        ({"stopwords": ["été", "Зима"], "is_case_sensitive": 1}, ["Été", "In it"]),
        ({"stopwords": ["été", "зима", "in it"]}, [""]),
    ],
)
def test_normalizer(attributes, expected):
    OneNode("StringNormalizer", texts(["Été", "Зима", "In it"]), **attributes).gives(
        texts(expected)
    )


@pytest.mark.parametrize("pattern", ["a|ab", r"\w+$", ".", r"(?i)\p{L}[B-C]?", ""])
def test_regex(pattern):
    x = texts("a", "ab", "ab\n", "é", "", "xab", "\n")
    OneNode("RegexFullMatch", x, pattern=pattern).agrees(onnx_runtime)


def test_a_regex_on_a_long_string():
    OneNode("RegexFullMatch", texts("ab" * 50_000), pattern="(a|b)*").gives(np.array([True]))


def test_a_regex_that_would_not_end():
    node = OneNode("RegexFullMatch", texts("a" * 60 + "!"), pattern="(a+)+")
    with pytest.raises(skerry.Error, match="backtracks less"):
        run(node.model(), node.inputs)


POOL = {
    "pool_int64s": [0, 2, 3, 0, 1, 2, 2, 1, 0, 2, 2, 1, 0],
    "ngram_counts": [0, 3, 7],
    "ngram_indexes": [6, 0, 1, 2, 4, 3, 5],
    "weights": [0.5, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0],
    "mode": "TF",
    "min_gram_length": 1,
    "max_gram_length": 3,
    "max_skip_count": 2,
}


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize("shape", [(30,), (3, 20), (2, 0)])
@pytest.mark.parametrize("lengths", [{}, {"min_gram_length": 2, "max_gram_length": 2}])
def test_ngrams(mode, shape, lengths):
    x = sample(*shape, dtype=np.int32) % 4
    attributes = POOL | lengths | {"mode": mode}
    OneNode("TfIdfVectorizer", x, **attributes).agrees(onnx_runtime)
    attributes["pool_strings"] = [str(token) for token in attributes.pop("pool_int64s")]
    OneNode("TfIdfVectorizer", x.astype(str).astype(object), **attributes).agrees(onnx_runtime)


@pytest.mark.parametrize(
    "x",
    [
        floats(0.1, -2, 1e20, np.nan, np.inf, -np.inf),
        ints(-(2**63), 2**63 - 1),
        np.array([2**64 - 1], np.uint64),
        np.array([-128, 7], np.int8),
        np.array([0.5, 1024], np.float16),
        np.array([True, False]),
    ],
)
def test_casts_to_strings(x):
    OneNode("Cast", x, to=TensorProto.STRING).agrees(onnx_runtime)


@pytest.mark.parametrize(
    ("x", "to"),
    [
        (texts("3.14", " 1E8", "+INF", "-inf", "NaN", "1e-5", "1e60"), TensorProto.FLOAT),
        (texts("0.1", "-7"), TensorProto.FLOAT16),
        (texts("9007199254740993", "-100.5", "+4"), TensorProto.INT64),
        (texts("18446744073709551615"), TensorProto.UINT64),
        (texts("0", "2"), TensorProto.BOOL),
    ],
)
def test_casts_from_strings(x, to):
    OneNode("Cast", x, to=to).agrees(onnx_runtime)


def test_doubles_survive_a_string_whose_type_is_not_known_at_load_time():
    x = sample(9, dtype=np.float64)
    model = TextModel("""g (double[9] x) => (double[] y) {
        s = Cast<to = 8>(x) o = Optional(s) t = OptionalGetElement(o) y = Cast<to = 11>(t)
    }""")
    assert model.open().run([], {"x": x})[0].tolist() == x.tolist()


REFUSED = [
    (OneNode("Cast", texts("12 monkeys"), to=TensorProto.FLOAT), "'12 monkeys' is not a number"),
    (OneNode("Cast", texts(""), to=TensorProto.INT32), "is not a number"),
    (OneNode("StringConcat", texts("a", "b"), texts("a", "b", "c")), "broadcast"),
    (OneNode("StringSplit", floats(1), outputs=2), "of type string"),
    (OneNode("StringNormalizer", texts(["a"], ["b"])), "should have the shape"),
    (OneNode("RegexFullMatch", texts("a"), pattern="(a"), "not valid at byte 2"),
    (OneNode("TfIdfVectorizer", ints(1), **POOL | {"ngram_counts": [0, 99]}), "does not fit"),
    (OneNode("TfIdfVectorizer", ints(1), **POOL | {"ngram_indexes": [0]}), "too short"),
    (OneNode("TfIdfVectorizer", texts("a"), **POOL), "holds integers"),
]


@pytest.mark.parametrize(("case", "message"), REFUSED, ids=[c.node.op_type for c, _ in REFUSED])
def test_bad_operands_are_refused(case, message):
    case.fails(message)
