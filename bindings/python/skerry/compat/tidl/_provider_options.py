"""The providers' options, which are spelled as TIDL's are."""

import numbers
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skerry import _core
from skerry._checks import names, path_bytes, whole
from skerry._core import Error
from skerry._messages import nearest, warn
from skerry.compat._operator_names import operator_named

_PREFIX = "advanced_options:"

# As in TIDL, these count only at accuracy level 9.
_SWITCHES = ("activation_clipping", "weight_clipping", "bias_calibration")

# The options that name layers, each with its keyword of `skerry.compile`.
LAYER_LISTS = {
    "allow_list:layer_name": "only_nodes",
    "deny_list:layer_name": "deny_nodes",
    "output_feature_16bit_names_list": "widen",
    "params_16bit_names_list": "widen_weights",
}

_SUPPORTED = {
    *LAYER_LISTS,
    *_SWITCHES,
    "accuracy_level",
    "artifacts_folder",
    "calibration_frames",
    "calibration_iterations",
    "debug_level",
    "deny_list",
    "deny_list:layer_type",
    "max_num_subgraphs",
    "mixed_precision_factor",
    "prequantized_model",
    "quantization_scale_type",
    "target",
    "tensor_bits",
    "trace_folder",
}

# The rest of TI's options, from release 8.5 to 11.2 of its tools.
_WITHOUT_EFFECT = {
    "add_data_convert_ops",
    "batch_mode",
    "bias_clipping",
    "c7x_codegen",
    "c7x_firmware_version",
    "channel_wise_quantization",
    "core_number",
    "core_start_idx",
    "custom_layers_list_name",
    "custom_layers_names_list",
    "enable_custom_layers",
    "enable_rt_multi_subgraph_support",
    "enable_shape_folding",
    "enable_tfr_optimization",
    "high_resolution_optimization",
    "import",
    "inference_mode",
    "log_file_name",
    "m_channel_split_layers_names_list",
    "m_spatial_split_layers_names_list",
    "max_num_subgraph_nodes",
    "max_pre_empt_delay",
    "model_type",
    "nc_temp_info_dir",
    "net_inelement_type",
    "network_name",
    "num_cores",
    "object_detection:confidence_threshold",
    "object_detection:keep_top_k",
    "object_detection:meta_arch_type",
    "object_detection:meta_layers_names_list",
    "object_detection:nms_threshold",
    "object_detection:nms_type",
    "object_detection:top_k",
    "onnxruntime:graph_optimization_level",
    "optimize_batchnorm_higherdims",
    "packetize_mode",
    "partial_init_during_compile",
    "platform",
    "pre_batchnorm_fold",
    "priority",
    "quant_params_proto_path",
    "single_core_layers_names_list",
    "temp_buffer_dir",
    "ti_internal_nc_flag",
    "tidl_tools_path",
    "version",
}


class ProviderSettings:
    """Checks the options, and warns a session's caller of those that change nothing."""

    def __init__(self, given: Mapping[Any, Any]) -> None:
        remarks: list[str] = []
        options = _known_options(given, remarks)
        if "artifacts_folder" not in options:
            raise Error(
                "the provider needs the option 'artifacts_folder', as in "
                "provider_options=[{'artifacts_folder': 'artifacts'}, {}]"
            )
        self.folder = _folder(options, "artifacts_folder")
        device = _core.accelerator(options.get("target", "tda4vm"))
        self.target = device["name"]
        self.names_target = "target" in options
        scales = _integer(options, "quantization_scale_type", 0, 4) or 0
        if scales > 1:
            remarks.append(f"quantization_scale_type {scales} has no effect; only 0 and 1 have")
        self.power_of_two = scales == 1
        self.accuracy_level, self.iterations = _accuracy(options, remarks)

        self.layers = layers = {key: _names(options, key) for key in LAYER_LISTS}
        operators = _names(options, "deny_list") + _names(options, "deny_list:layer_type")
        if layers["allow_list:layer_name"] and (operators or layers["deny_list:layer_name"]):
            raise Error(
                "allow_list:layer_name cannot be combined with a deny list; give one of them"
            )
        options.setdefault("trace_folder", self.folder / "trace")
        self.trace_folder = _folder(options, "trace_folder")
        self.debug_level = _integer(options, "debug_level", 0, 6) or 0
        self.bits = _bits(options, device, remarks)  # 8, 16, 32, "mixed" or "auto"
        self.names_bits = options.get("tensor_bits", "auto") != "auto"
        self.frames = _integer(options, "calibration_frames", 1) or 20
        self.expects_quantized = bool(_integer(options, "prequantized_model", 0, 1))
        self.max_subgraphs = _integer(options, "max_num_subgraphs", 0, device["max_subgraphs"])
        self.denied_operators = [operator_named(op, "the deny list") for op in operators]
        for remark in remarks:
            warn(remark)


def _known_options(given: Mapping[Any, Any], remarks: list[str]) -> dict[str, Any]:
    """The options by name, without their prefix. None and empty text count as not given."""
    options: dict[str, Any] = {}
    ignored = []
    for spelled, value in given.items():
        key = str(spelled).removeprefix(_PREFIX)
        if key not in _SUPPORTED | _WITHOUT_EFFECT:
            other = nearest(key, _SUPPORTED | _WITHOUT_EFFECT)
            raise Error(f"the provider has no option {spelled!r}; the nearest is {other!r}")
        if value is None or (isinstance(value, str) and not value.strip()):
            continue
        if key in _WITHOUT_EFFECT:
            ignored.append(spelled)
        elif str(options.setdefault(key, value)) != str(value):
            raise Error(f"{key} is given twice, as {options[key]!r} and {value!r}; give it once")
    if ignored:
        remarks.append(f"these options have no effect in Skerry: {', '.join(ignored)}")
    return options


def _folder(options: Mapping[str, Any], key: str) -> Path:
    """Absolute, since the working directory may change before the last frame."""
    return Path(os.fsdecode(path_bytes(options[key], key))).absolute()


def _number(value: object) -> object:
    """Scripts give numbers as text too."""
    try:
        real = float(value) if isinstance(value, str | numbers.Real) else None
    except (ValueError, OverflowError):
        real = None
    return value if real is None else int(real) if real.is_integer() else real


def _integer(options: Mapping[str, Any], key: str, least: int, most: int = 10**6) -> int | None:
    return whole(_number(options[key]), key, least, most) if key in options else None


def _names(options: Mapping[str, Any], key: str) -> list[str]:
    given = options.get(key, ())
    parts = given.split(",") if isinstance(given, str) else names(given, key)
    return [part.strip() for part in parts if part.strip()]


def _bits(options: Mapping[str, Any], device: "_core.Target", remarks: list[str]) -> int | str:
    target, widths = device["name"], device["bits"]
    given = options.get("tensor_bits", "auto")
    bits = 8 if given == "auto" else _number(given)
    if not isinstance(bits, int) or bits not in (*widths, 32):
        choices = ", ".join(map(str, widths))
        raise Error(
            f"tensor_bits must be 'auto', {choices} or 32 (float) for {target}, but got {bits!r}"
        )
    factor = _number(options.get("mixed_precision_factor", -1))
    if not isinstance(factor, int | float):
        raise Error(f"mixed_precision_factor must be a number, but got {factor!r}")
    asked = "auto" if given == "auto" else bits
    if not factor > 1:
        return asked
    if bits != 8 or 16 not in widths:
        remarks.append(f"mixed_precision_factor has no effect at {bits} bits on {target}")
        return asked
    remarks.append(
        "mixed_precision_factor turns mixed precision on, but is no limit on time here: "
        "layers are widened until the outputs are accurate enough"
    )
    return "mixed"


def _accuracy(options: Mapping[str, Any], remarks: list[str]) -> tuple[int, int | None]:
    """Skerry's level and iterations. TIDL's level 2, the samples' whole range, is level 0."""
    level = _number(options.get("accuracy_level", 1))
    if not isinstance(level, int) or level not in (0, 1, 2, 9):
        raise Error(f"accuracy_level must be 0, 1, 2 or 9, but got {level!r}")
    iterations = _integer(options, "calibration_iterations", 0, 1000)
    activations, weights, biases = (_integer(options, key, 0, 1) != 0 for key in _SWITCHES)
    if level in (0, 2) or (level == 9 and not (activations or weights or biases)):
        return 0, None
    if level == 9 and not (activations and weights):
        remarks.append(
            "activation_clipping and weight_clipping stay on unless bias_calibration and both of "
            "them are off"
        )
    return 1, iterations if level == 1 or biases else 0
