"""What the tests of training share."""

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

import skerry
from agreement import reference_session


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, 0.5, shape).astype(np.float32)


def model_of(text, opset=17, **weights):
    """A graph in ONNX's text syntax. A weight that is given as a tuple is random, of that shape."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]>' + text)
    for seed, (name, value) in enumerate(weights.items()):
        array = random(*value, seed=seed) if isinstance(value, tuple) else np.asarray(value)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def mlp(ending="Identity", outputs=3, opset=17):
    text = f"""g (float[N, 6] x) => (float[N, {outputs}] y) {{
        [hidden] a = Gemm<transB=1>(x, w1, b1)
        h = Tanh(a)
        [head] z = Gemm<transB=1>(h, w2, b2)
        y = {ending}(z)
    }}"""
    return model_of(text, opset, w1=(8, 6), b1=(8,), w2=(outputs, 8), b2=(outputs,))


def cnn(batch=1):
    """With BatchNorm, Dropout, and its batch size written into a Reshape."""
    text = f"""g (float[{batch}, 1, 8, 8] x) => (float[{batch}, 3] y) {{
        [conv] c = Conv<pads=[1, 1, 1, 1]>(x, w)
        [norm] n = BatchNormalization(c, scale, shift, mean, variance)
        r = Relu(n)
        p = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(r)
        flat = Reshape(p, shape)
        d = Dropout(flat, ratio)
        [head] y = Gemm<transB=1>(d, v, b)
    }}"""
    one, zero = np.ones(4, np.float32), np.zeros(4, np.float32)
    return model_of(
        text,
        w=(4, 1, 3, 3),
        scale=one,
        shift=zero,
        mean=zero,
        variance=one,
        shape=[batch, 64],
        ratio=np.float32(0.1),
        v=(3, 64),
        b=(3,),
    )


def blobs(count, *shape, classes=3):
    """Samples around one centre a class, and their classes."""
    truth = np.arange(count) % classes
    return 2 * random(classes, *shape, seed=1)[truth] + random(count, *shape, seed=2), truth


def weights_of(model):
    model = model if isinstance(model, onnx.ModelProto) else onnx.load(model)
    return {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}


def changed(model, folder):
    """The names of the weights that training into `folder` has changed."""
    before, after = weights_of(model), weights_of(folder / "model.onnx")
    return {n for n in before if n in after and not np.array_equal(before[n], after[n])}


def fit(model, x, y, folder, **options):
    """Trains, and has ONNX's checker look at the result."""
    report = skerry.train(model, x, y, folder, **({"threads": 1, "epochs": 2} | options))
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    return report


def learns(report):
    losses = [epoch["train_loss"] for epoch in report["epochs"]]
    return losses[-1] < losses[0]


def reference(model, x, rows=None):
    """ONNX Runtime's first output, from runs of `rows` samples."""
    session = reference_session(model, threads=1)
    name, rows = session.get_inputs()[0].name, rows or len(x)
    return np.concatenate(
        [session.run(None, {name: x[i : i + rows]})[0] for i in range(0, len(x), rows)]
    )


def command(folder, model, x, y):
    """The arguments of `skerry train`, but for `-o`."""
    onnx.save(model, folder / "start.onnx")
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", y)
    return ["train", folder / "start.onnx", "--data", folder / "x.npy", "--truth", folder / "y.npy"]
