"""The wide set: models of every kind, in float and in the quantized forms that people publish.

A name is one of `networks` or of the shared data, then perhaps `.FORM`, then perhaps `@INPUT`.
"""

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROFILED = (
    "deit_small",
    "deit_small.dynamic",
    "swin_tiny",
    "mobilevit_xs",
    "yolox_nano",
    "yunet_n_dynamic",
    "lraspp",
    "lraspp.static",
    "r2plus1d",
    "whisper_encoder",
    "piper",
    "silero_vad",
    "dtln_1",
    "lstm",
    "lstm.dynamic",
    "dilated_1d",
    "text_encoder@16",
    "text_encoder@512",
    "text_encoder.dynamic@128",
    "smollm2@step",
    "smollm2.dynamic@step",
    "smollm2.int4@prompt",
    "smollm2.int4@step",
    "smollm2_genai@prompt",
    "smollm2_genai@step",
)
# No kernel or rule is tuned on these, so that they show what other models can expect.
UNPROFILED = (
    "beit_small",
    "efficientformer",
    "maxvit_nano",
    "ssdlite_trunk",
    "deeplabv3",
    "deeplabv3.static",
    "s3d",
    "wav2vec2",
    "gru",
    "distilbert@128",
    "distilbert.dynamic@128",
    "distilgpt2@step",
    "distilgpt2.int4@step",
)
# The networks that decide something for each token or pixel, and the axis that has the scores.
CLASS_AXES = {"lraspp": 1, "deeplabv3": 1, "smollm2": -1, "smollm2_genai": -1, "distilgpt2": -1}
NAMES = PROFILED + UNPROFILED
SETS = {"wide": PROFILED, "unprofiled": UNPROFILED}
