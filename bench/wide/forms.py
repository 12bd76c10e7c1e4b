"""Quantizes with ONNX Runtime's own tools, at the settings that it runs fastest."""

import types
from collections.abc import Callable
from pathlib import Path

import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.quantization.onnx_model import ONNXModel

from bench import BenchError
from bench.engine import Tensors


def quantize(form: str, source: Path, path: Path, sample: Callable[[], Tensors]) -> None:
    model = onnx.load(source)
    del model.graph.value_info[:]  # The quantizer transposes weights, and leaves their shapes.
    if form == "dynamic":
        quantization.quantize_dynamic(model, path, op_types_to_quantize=["MatMul", "LSTM"])
    elif form == "static":
        samples = iter([sample()])
        reader = types.SimpleNamespace(get_next=lambda: next(samples, None))
        quantization.quant_pre_process(model, path, skip_symbolic_shape=True)
        quantization.quantize_static(
            path, path, reader, per_channel=True, activation_type=quantization.QuantType.QUInt8
        )
    else:
        ONNXModel(model).replace_gemm_with_matmul()  # This quantizer passes over a Gemm.
        quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True, accuracy_level=4)
        quantizer.process()
        if not any(node.op_type == "MatMulNBits" for node in quantizer.model.model.graph.node):
            raise BenchError(f"the quantizer found no weights to give 4 bits in {source}")
        onnx.save(quantizer.model.model, path)
