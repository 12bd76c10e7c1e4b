"""Changes to a model that keep its results, and that let a peer's converter do its best."""

import tempfile
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper


def fix_shapes(model: onnx.ModelProto, shapes: Mapping[str, Sequence[int]]) -> onnx.ModelProto:
    """Gives the inputs known sizes, and folds any arithmetic on shapes."""
    for value in model.graph.input:
        sizes = shapes.get(value.name, [])
        for dimension, size in zip(value.type.tensor_type.shape.dim, sizes, strict=False):
            dimension.dim_value = size
    # Folding also splits up operators such as HardSwish, so it is done only where it is needed.
    if not any(node.op_type == "Shape" for node in model.graph.node):
        return model

    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = f"{folder}/folded.onnx"
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return onnx.load(options.optimized_model_filepath)


def suit_pnnx(graph: onnx.GraphProto) -> None:
    """Rewrites the uses of integer inputs that pnnx stumbles on."""
    tables = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    for value in graph.input:
        if value.type.tensor_type.elem_type != onnx.TensorProto.INT64:
            continue
        for node in graph.node:
            is_lookup = node.op_type == "Gather" and node.input[1] == value.name
            if is_lookup and node.input[0] in tables and not any(a.i for a in node.attribute):
                # It runs the model with 7 in every integer input, so a table needs eight rows.
                table = tables[node.input[0]]
                padding = ((0, max(0, 8 - table.dims[0])), (0, 0))
                rows = np.pad(numpy_helper.to_array(table), padding)
                table.CopyFrom(numpy_helper.from_array(rows, table.name))
                del node.attribute[:]

        # ncnn cannot cast integers, so a mask that is only reshaped and cast comes in as floats.
        chain = [value.name]
        while len(users := [node for node in graph.node if chain[-1] in node.input]) == 1:
            (user,) = users
            if (
                user.op_type == "Cast"
                and helper.get_node_attr_value(user, "to") == onnx.TensorProto.FLOAT
            ):
                user.op_type = "Identity"
                del user.attribute[:]
                for info in (value, *graph.value_info):
                    if info.name in chain:
                        info.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
            if user.op_type != "Unsqueeze" or user.input[0] != chain[-1]:
                break
            chain.append(user.output[0])


def suit_xnnpack(graph: onnx.GraphProto) -> None:
    """Avoids RELU_0_TO_1 and PADV2, which LiteRT would have to run outside XNNPACK."""
    nodes: list[onnx.NodeProto] = []

    def add(op_type: str, source: str, *constants: float | list[int]) -> str:
        name = f"xnnpack_{len(nodes)}"
        inputs = [f"{name}_{index}" for index in range(len(constants))]
        for constant, value in zip(inputs, constants, strict=True):
            array = np.array(value, np.int64 if isinstance(value, list) else np.float32)
            graph.initializer.append(numpy_helper.from_array(array, constant))
        nodes.append(helper.make_node(op_type, [source, *inputs], [name], name))
        return name

    rectified = {node.output[0] for node in graph.node if node.op_type == "Relu"}
    for node in graph.node:
        given = {field.name: helper.get_attribute_value(field) for field in node.attribute}
        pads = given.get("pads", [])
        if node.op_type == "HardSigmoid" and np.isclose(given.get("alpha", 0.2), 1 / 6):
            shifted = add("Add", node.input[0], 6 * given.get("beta", 0.5))
            add("Mul", add("Clip", shifted, 0, 6), 1 / 6)
            nodes[-1].output[0] = node.output[0]
            continue
        is_plain_pool = (
            node.op_type == "MaxPool" and len(node.output) == 1 and not given.get("ceil_mode")
        )
        if is_plain_pool and node.input[0] in rectified and len(pads) == 4 and any(pads):
            node.input[0] = add("Pad", node.input[0], [0, 0, *pads[:2], 0, 0, *pads[2:]])
            next(field for field in node.attribute if field.name == "pads").ints[:] = [0] * 4
        nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)
