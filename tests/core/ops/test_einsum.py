"""Einsum, against NumPy."""

import numpy as np
import pytest

from one_node import OneNode, sample

CASES = [
    ("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
    ("bqc,bchw->bqhw", (2, 3, 4), (2, 4, 5, 6)),
    ("abcd,cde->abe", (2, 3, 4, 5), (4, 5, 6)),
    ("...ij, ...jk", (2, 1, 3, 4), (5, 4, 2)),
    ("i...j,j->...i", (2, 3, 4, 5), (5,)),
    ("ij,jk->ik", (2, 1), (3, 4)),
    ("ijk,jkl->il", (2, 3, 1), (1, 4, 5)),
    ("ij,ij->ij", (2, 1), (1, 3)),
    ("ij,jk->ki", (2, 0), (0, 3)),
    ("bij,bjk->bik", (0, 2, 3), (0, 3, 2)),
    ("i,j", (2,), (3,)),
    ("i,i", (3,), (3,)),
    (",i->i", (), (3,)),
    (",", (), ()),
    ("aB", (2, 3)),
    ("ii", (3, 3)),
    ("iji->ji", (3, 2, 3)),
    ("iii->i", (3, 3, 3)),
    ("iijj,jk->k", (2, 2, 3, 3), (3, 4)),
    ("ab,cd,bc,d->a", (2, 3), (4, 5), (3, 4), (5,)),
    ("i,i,i->", (3,), (3,), (3,)),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_agrees_with_numpy(case, dtype):
    equation, *shapes = case
    inputs = [sample(*shape, dtype=dtype) for shape in shapes]
    expected = np.einsum(equation, *inputs)
    tolerance = 1e-5 if dtype is np.float32 else 0
    OneNode("Einsum", *inputs, equation=equation).gives(expected, tolerance=tolerance)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij", "1 terms for 2"),
        ("i,jk", "does not fit"),
        ("i.,jk", "should be letters"),
        ("ij,kl->m", "label 'm'"),
        ("ij,kl->ii", "label 'i'"),
        ("ii,jk", "differ in size|like the ones before"),
        ("ij,ji", "same label|broadcast"),
    ],
)
def test_a_bad_equation_is_an_error(equation, message):
    OneNode("Einsum", sample(2, 3), sample(2, 3), equation=equation).fails(message)
