"""`quantize_static`, in terms of `skerry.quantize`."""

from collections.abc import Mapping
from typing import Any

from skerry._checks import Names, StrPath, member, names
from skerry._commands import run_command
from skerry._core import Error
from skerry._messages import nearest, warn
from skerry.compat._operator_names import operator_named
from skerry.compat.ort._calibrate import CalibrationMethod
from skerry.compat.ort._providers import GPUS, choose_providers
from skerry.compat.ort._quant_utils import QuantFormat, QuantType

# These tune ONNX Runtime's calibration or its placing of nodes, which Skerry does in its own way.
_HARMLESS = {
    "CalibMaxIntermediateOutputs",
    "CalibMovingAverage",
    "CalibMovingAverageConstant",
    "CalibPercentile",
    "CalibStridedMinMax",
    "DefaultTensorType",
    "ForceQuantizeNoInputCheck",
    "QDQDisableWeightAdjustForInt32Bias",
    "SmoothQuantAlpha",
    "SmoothQuantFolding",
    "UseQDQContribOps",
    "extra.Sigmoid.nnapi",
}
_SYMMETRIC = {"ActivationSymmetric", "CalibTensorRangeSymmetric"}

# What happens in place of each, if it is set.
_IGNORED = {
    "AddQDQPairToWeight": "weights are stored as integers",
    "DedicatedQDQPair": "the readers of a tensor share one pair of nodes",
    "EnableSubgraph": "subgraphs stay in float",
    "MatMulConstBOnly": "every MatMul is quantized; list the others in nodes_to_exclude",
    "OpTypesToExcludeOutputQuantization": "the results of quantized operators are quantized too",
    "QDQKeepRemovableActivations": "a Relu or Clip that a range makes idle may be dropped",
    "QDQOpTypePerChannelSupportToAxis": "scales run along a layer's output channels",
    "SmoothQuant": "ranges are equalized across layers instead",
}

# What happens if one of these is turned off.
_ALWAYS_ON = {"QuantizeBias": "biases are int32", "WeightSymmetric": "weights are symmetric"}

# A model without these would not suit the target that asks for them.
_REFUSED = {
    "ActivationRestrictedAsymmetric": "use ActivationSymmetric",
    "BlockSize": "use per_channel=True",
    "MinimumRealRange": "scales are always finite and positive, so try without it",
    "TensorQuantOverrides": "skerry.quantize can widen or deny layers by name",
}


def quantize_static(
    model_input: Any,
    model_output: StrPath,
    calibration_data_reader: Any = None,
    quant_format: QuantFormat = QuantFormat.QDQ,
    op_types_to_quantize: Names | None = None,
    per_channel: bool = False,
    reduce_range: bool = False,
    activation_type: QuantType = QuantType.QInt8,
    weight_type: QuantType = QuantType.QInt8,
    nodes_to_quantize: Names | None = None,
    nodes_to_exclude: Names | None = None,
    use_external_data_format: bool = False,
    calibrate_method: CalibrationMethod = CalibrationMethod.MinMax,
    calibration_providers: Any = None,
    extra_options: Mapping[str, Any] | None = None,
    calibration_cache_path: StrPath | None = None,
) -> None:
    """Writes a QDQ model to `model_output`. The arguments and defaults are ONNX Runtime's.

    What Skerry does not follow gives a warning, or an error if the model would not suit its target.
    `calibrate_method` has no effect: each range is chosen by its error. Layers that the given types
    would spoil stay in float.
    """
    if calibration_data_reader is None:
        raise Error("calibration_data_reader is needed: Skerry reads no calibration cache")
    member(calibrate_method, CalibrationMethod, "calibrate_method")
    activations = member(activation_type, QuantType, "activation_type")
    weights = member(weight_type, QuantType, "weight_type")
    bits, weight_bits = _bits(activations), _bits(weights)
    if weight_bits > bits:
        raise Error(f"weight_type {weights} needs an activation_type of 16 bits too")
    options = extra_options or {}
    provider = choose_providers(calibration_providers, None, known=()).name

    deviations = _check_extra_options(options)
    if member(quant_format, QuantFormat, "quant_format") is not QuantFormat.QDQ:
        deviations.append("quant_format is QOperator, but the model is written as QDQ")
    if calibration_cache_path is not None:
        deviations.append("calibration_cache_path is neither read nor written")
    asked = names(op_types_to_quantize or (), "op_types_to_quantize")
    operators = [operator_named(op, "op_types_to_quantize") for op in asked]
    for text in deviations:
        warn(text)

    spare = 1 if reduce_range else 0
    arguments = {
        "samples": calibration_data_reader,
        "output": model_output,
        "backend": "gpu" if provider in GPUS else "cpu",
        "bits": bits,
        "signed": not activations.name.startswith("QU"),
        "symmetric": any(options.get(name) for name in _SYMMETRIC),
        "per_channel": per_channel,
        "weight_bits": 8 - spare,
        "wide_weight_bits": weight_bits - spare,
        "operators": operators if op_types_to_quantize else None,
        "deny_nodes": names(nodes_to_exclude or (), "nodes_to_exclude"),
    }
    run_command(
        "quantize",
        model_input,
        arguments,
        only_nodes=names(nodes_to_quantize or (), "nodes_to_quantize"),
        external=bool(use_external_data_format),
        unsigned_weights=weights.name.startswith("QU"),
        find_shares=False,
        falls_back_to_float=True,
    )


def _bits(kind: QuantType) -> int:
    if kind not in (QuantType.QInt8, QuantType.QUInt8, QuantType.QInt16, QuantType.QUInt16):
        raise Error(f"{kind} is not supported; use an integer type of 8 or 16 bits")
    return 8 if kind.name.endswith("8") else 16


def _check_extra_options(options: Mapping[str, Any]) -> list[str]:
    """Raises for one that is unknown or refused, and gives a warning for each that is ignored."""
    known = {*_HARMLESS, *_SYMMETRIC, *_IGNORED, *_ALWAYS_ON, *_REFUSED}
    deviations = []
    for name, value in options.items():
        if name not in known:
            other = nearest(str(name), known)
            raise Error(f"there is no extra option {name!r}; the nearest is {other!r}")
        if name in _REFUSED and value:
            raise Error(f"the extra option {name} is not supported; {_REFUSED[name]}")
        if name in _IGNORED and value:
            deviations.append(f"the extra option {name} is ignored: {_IGNORED[name]}")
        if name in _ALWAYS_ON and not value:
            deviations.append(f"the extra option {name} is ignored: {_ALWAYS_ON[name]}")
    return deviations
