"""Functions that a model defines for itself."""

import numpy as np
import pytest

from one_node import floats, sample
from text_model import TextModel

HEADER = '<domain: "local", opset_import: ["": 21, "local": 1]>'


def test_attributes_pass_through_nested_calls_and_fall_back_on_defaults():
    TextModel(f"""g (float[2] x) => (float[] a, float[] b, float[] c) {{
        a = local.outer<slope = 0.5>(x)
        b = local.outer(x)
        c = local.inner(x)
    }}
    {HEADER} outer <slope: float = 0.25> (x) => (y) {{
        t = local.inner<alpha: float = @slope>(x)
        y = Neg(t)
    }}
    {HEADER} inner <alpha> (x) => (y) {{ y = LeakyRelu<alpha: float = @alpha>(x) }}
    """).gives([floats(-1, 2), floats(-1, 1), floats(1, -0.04)], x=floats(1, -4))


def test_overloads():
    model = TextModel(f"""g (float[5] x) => (a, b) {{ a = local.f(x) b = local.f(x) }}
    {HEADER} f (x) => (y) {{ y = Neg(x) }}
    {HEADER} f (x) => (y) {{ y = Abs(x) }}
    """)
    model.proto.functions[1].overload = model.proto.graph.node[1].overload = "other"
    model.agrees(x=sample(5))


@pytest.mark.parametrize("condition", [True, False])
def test_calls_in_subgraphs_and_subgraphs_in_calls(condition):
    TextModel(f"""g (bool c, float[5] x) => (float[] y) {{
        y = If(c) <then_branch = t () => (float[] a) {{ a = local.f<k = 2.0>(c, x) }},
                   else_branch = e () => (float[] a) {{ a = local.f<k = 3.0>(c, x) }}>
    }}
    {HEADER} f <k> (c, x) => (y) {{
        y = If(c) <then_branch = t () => (float[] a) {{ a = Elu<alpha: float = @k>(x) }},
                   else_branch = e () => (float[] a) {{
                       n = Constant<value_float: float = @k>() a = Mul(x, n)
                   }}>
    }}""").agrees(c=np.array(condition), x=sample(5))


def test_an_input_that_is_left_out():
    TextModel(f"""g (float[5] x, float high) => (float[] y) {{ y = local.f(x, "", high) }}
    {HEADER} f (x, low, high) => (y) {{ y = Clip(x, low, high) }}
    """).agrees(x=sample(5), high=np.array(0, np.float32))


def test_recursion_is_refused():
    TextModel(f"""g (float[5] x) => (float[] y) {{ y = local.f(x) }}
    {HEADER} f (x) => (y) {{ y = local.h(x) }}
    {HEADER} h (x) => (y) {{ t = local.f(x) y = local.f(t) }}
    """).fails("calls itself", x=sample(5))
