"""The engines under test, each at its best settings and called in its cheapest way."""

import functools
import importlib.metadata
import os
import re
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bench import BenchError
from bench.engine import Case, Engine, Outputs


class Skerry(Engine):
    name = "Skerry"
    module = "skerry"
    isa_caps: ClassVar[Mapping[str, Mapping[str, str]]] = {"avx2": {"SKERRY_ISA": "avx2"}}

    def __init__(self, case: Case, threads: int) -> None:
        import skerry

        self.version = skerry.__version__
        options = skerry.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = skerry.InferenceSession(case.path, options)
        self._feeds = case.feeds

    def run(self) -> None:
        self._outputs: Outputs = self._session.run(None, self._feeds)

    def outputs(self) -> Outputs:
        return self._outputs


def onnx_runtime_options(threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.execution_mode = onnxruntime.ExecutionMode.ORT_SEQUENTIAL
    options.log_severity_level = 3
    # Spinning is its fastest setting. The next engine's turn waits until that has died down.
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    return options


class OnnxRuntime(Engine):
    name = "ONNX Runtime"
    module = "onnxruntime"
    level = "ORT_ENABLE_ALL"

    def __init__(self, case: Case, threads: int) -> None:
        import onnxruntime

        self.version = onnxruntime.__version__
        options = onnx_runtime_options(threads)
        options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, self.level)
        # Known sizes let it fold shape arithmetic, as Skerry does when it plans a shape.
        for dimension, size in case.dimensions.items():
            options.add_free_dimension_override_by_name(dimension, size)
        self._session = onnxruntime.InferenceSession(case.path, options, ["CPUExecutionProvider"])
        self._binding = self._session.io_binding()
        for name, feed in case.feeds.items():
            self._binding.bind_cpu_input(name, feed)
        for name in case.output_names:
            self._binding.bind_output(name)
        self._options = onnxruntime.RunOptions()

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding, self._options)

    def outputs(self) -> Outputs:
        return list(self._binding.copy_outputs_to_cpu())


class Unfused(OnnxRuntime):
    """What a quantized graph means. ONNX Runtime's integer kernels saturate on some CPUs."""

    level = "ORT_DISABLE_ALL"


class OpenVino(Engine):
    name = "OpenVINO"
    module = "openvino"
    isa_caps: ClassVar[Mapping[str, Mapping[str, str]]] = {"avx2": {"ONEDNN_MAX_CPU_ISA": "AVX2"}}

    def __init__(self, case: Case, threads: int) -> None:
        import openvino

        self.version = openvino.__version__.partition("-")[0]
        core = openvino.Core()
        model = core.read_model(case.path)
        if model.is_dynamic():
            model.reshape({name: list(feed.shape) for name, feed in case.feeds.items()})
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # Its default is bf16 where the CPU has that.
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
        }
        compiled = core.compile_model(model, "CPU", settings)
        if compiled.get_property("INFERENCE_NUM_THREADS") < threads:
            # The latency hint takes one thread a core, and the other engines have no such limit.
            compiled = core.compile_model(model, "CPU", settings | {"ENABLE_HYPER_THREADING": True})
        if os.environ.get("ONEDNN_MAX_CPU_ISA") == "AVX2":
            for layer in compiled.get_runtime_model().get_ops():
                kind, kernel = (
                    layer.get_rt_info()[key].astype(str) for key in ("layerType", "primitiveType")
                )
                if kind == "Convolution" and "avx512" in kernel:
                    raise BenchError(f"it chose {kernel}, though held to AVX2")

        self._request = compiled.create_infer_request()
        for name, feed in case.feeds.items():
            self._request.set_tensor(name, openvino.Tensor(feed))
        # The native method, without the Python layer that sorts out arguments and wraps results.
        native: Any = super(openvino.InferRequest, self._request)
        self._infer = functools.partial(native.infer, {}, True, False)

    def run(self) -> None:
        self._infer()

    def outputs(self) -> Outputs:
        return [tensor.data for tensor in self._request.output_tensors]


class Ncnn(Engine):
    name = "ncnn"
    module = "ncnn"
    converter = "pnnx"

    def __init__(self, case: Case, threads: int) -> None:
        import ncnn

        self.version = ncnn.__version__
        self._net = ncnn.Net()
        options = self._net.opt
        options.num_threads = threads
        options.use_vulkan_compute = False
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False
        options.use_bf16_packed = options.use_bf16_storage = False
        options.use_winograd_convolution = options.use_sgemm_convolution = True
        options.use_packing_layout = True
        if self._net.load_param(str(case.path / "model.ncnn.param")) != 0:
            raise BenchError("pnnx left a layer that ncnn does not have")
        if self._net.load_model(str(case.path / "model.ncnn.bin")) != 0:
            raise BenchError("it cannot load the weights that pnnx wrote")

        # Only pnnx's sample script says which axis of each blob it took for the batch.
        script = (case.path / "model_ncnn.py").read_text()
        found = re.findall(r"\b((?:in|out)\d+)\.numpy\(.*?batch_index=(\d+)", script)
        self._axes = {blob: {"batch_index": int(axis)} for blob, axis in found}
        self._feeds = {}
        for index, feed in enumerate(map(_narrowed, case.feeds.values())):
            blob = f"in{index}"
            if re.search(rf"{blob} = torch.rand\(", script):  # The converter took it as floats.
                feed = feed.astype(np.float32)
            self._feeds[blob] = ncnn.Mat(feed, **self._axes.get(blob, {})).clone()
        self._blobs = [f"out{index}" for index in range(len(case.output_names))]

    def run(self) -> None:
        extractor = self._net.create_extractor()
        for blob, feed in self._feeds.items():
            extractor.input(blob, feed)
        self._results = [extractor.extract(blob) for blob in self._blobs]

    def outputs(self) -> Outputs:
        if any(status != 0 for status, _ in self._results):
            raise BenchError("a layer of the converted model returned an error")
        return [
            np.array(values.numpy(**self._axes.get(blob, {})))
            for blob, (_, values) in zip(self._blobs, self._results, strict=True)
        ]


class Mnn(Engine):
    name = "MNN"
    module = "MNN"
    converter = "mnn"

    def __init__(self, case: Case, threads: int) -> None:
        import MNN

        self.version = MNN.version()
        # A module, since a session overwrites its inputs and so cannot simply run again.
        settings = {"backend": 0, "precision": "high", "numThread": threads}
        self._runtime = MNN.nn.create_runtime_manager((settings,))
        self._net = MNN.nn.load_module_from_file(
            str(case.path / "model.mnn"),
            list(case.feeds),
            case.output_names,
            runtime_manager=self._runtime,
            shape_mutable=False,
            rearrange=True,
            thread_num=threads,
        )
        kinds = {"float32": MNN.expr.float, "int32": MNN.expr.int, "uint8": MNN.expr.uint8}
        self._feeds = [
            MNN.expr.const(feed, list(feed.shape), MNN.expr.NCHW, kinds[feed.dtype.name])
            for feed in map(_narrowed, case.feeds.values())
        ]

    def run(self) -> None:
        self._results = self._net.forward(self._feeds)

    def outputs(self) -> Outputs:
        import MNN

        if not self._results:
            raise BenchError("it gave no outputs")
        return [np.array(MNN.expr.convert(out, MNN.expr.NCHW).read()) for out in self._results]


class LiteRt(Engine):
    name = "LiteRT"
    module = "ai_edge_litert.interpreter"
    converter = "onnx2tf"
    channels_last = True

    def __init__(self, case: Case, threads: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self.version = importlib.metadata.version("ai-edge-litert")
        # XNNPACK is its default delegate, and stays in fp32 unless told otherwise.
        self._net = Interpreter(str(case.path / "model_float32.tflite"), num_threads=threads)
        self._net.allocate_tensors()
        for details, feed in zip(self._net.get_input_details(), case.feeds.values(), strict=True):
            if tuple(details["shape"]) != feed.shape:
                feed = np.moveaxis(feed, 1, -1)  # The converter has put the channels last.
            self._net.set_tensor(details["index"], np.asarray(feed, details["dtype"], order="C"))

    def run(self) -> None:
        self._net.invoke()

    def outputs(self) -> Outputs:
        return [self._net.get_tensor(output["index"]) for output in self._net.get_output_details()]


def _narrowed(feed: NDArray[Any]) -> NDArray[Any]:
    """For the engines whose integers have 32 bits."""
    return feed.astype(np.int32) if feed.dtype == np.int64 else feed


PEERS: dict[str, type[Engine]] = {
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
    "ncnn": Ncnn,
    "mnn": Mnn,
    "litert": LiteRt,
}
# The peers that read the ONNX file itself. The headline ratio is over the faster of them.
HEADLINE: tuple[type[Engine], ...] = (OnnxRuntime, OpenVino)
