"""For each format: converting a JAX function to it, and running the result in its own runtime."""

import contextlib
import io
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import jax
import numpy as np

from restore_jax.errors import require
from restore_jax.export.graph import Frame
from restore_jax.imaging.types import Pixels
from restore_jax.machine import cores, muted

Function = Callable[[Frame], Frame]
Runner = Callable[[Pixels], Pixels]


def _require(module: str) -> ModuleType:
    return require(module, extra="export", purpose="exporting")


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    with muted(), contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def to_stablehlo(function: Function, shape: tuple[int, ...]) -> bytes:
    """A serialised `jax.export.Exported`."""
    export = jax.export.export(jax.jit(function), platforms=("cpu", "cuda", "tpu"))
    return bytes(export(jax.ShapeDtypeStruct(shape, np.uint8)).serialize())


def load_stablehlo(model: bytes) -> Runner:
    call = jax.jit(jax.export.deserialize(bytearray(model)).call)
    return lambda image: np.asarray(call(image))


def to_litert(function: Function, shape: tuple[int, ...]) -> bytes:
    """A flatbuffer of built-in operations only."""
    with _quietly():
        tf = _require("tensorflow")
        from jax.experimental import jax2tf

        lowered = jax2tf.convert(
            function, with_gradient=False, native_serialization_platforms=["cpu"]
        )
        signature = [tf.TensorSpec(shape, tf.uint8, name="image")]
        graph = tf.function(lowered, input_signature=signature, autograph=False)
        converter = tf.lite.TFLiteConverter.from_concrete_functions(
            [graph.get_concrete_function()], graph
        )
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        return bytes(converter.convert())


def load_litert(model: bytes, shape: tuple[int, ...] = ()) -> Callable[[np.ndarray], np.ndarray]:
    """`shape` resizes the input of a fully convolutional model, such as a benchmark's peer."""
    with _quietly():
        runtime = _require("ai_edge_litert.interpreter")
        interpreter = runtime.Interpreter(model_content=model, num_threads=cores())
        if shape:
            interpreter.resize_tensor_input(0, shape)
        interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()

    def run(image: np.ndarray) -> np.ndarray:
        interpreter.set_tensor(source["index"], image)
        interpreter.invoke()
        return np.asarray(interpreter.get_tensor(result["index"]))

    return run


def _give_scalars_rank(model: Any, onnx: ModuleType) -> None:
    """ONNX Runtime applies a bare scalar to a one-channel map sixty times slower than a 1x1x1x1."""
    values = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info
    ranks = {value.name: len(value.type.tensor_type.shape.dim) for value in values}
    scalars = {tensor.name: tensor for tensor in model.graph.initializer if not tensor.dims}
    ranked = {}
    for node in model.graph.node:
        if node.op_type in ("Add", "Sub", "Mul", "Div", "Min", "Max"):
            for at, name in enumerate(node.input):
                if name in scalars and (rank := ranks.get(node.output[0])):
                    array = onnx.numpy_helper.to_array(scalars[name]).reshape([1] * rank)
                    node.input[at] = new = f"{name}_rank{rank}"
                    ranked[new] = onnx.numpy_helper.from_array(array, new)
    model.graph.initializer.extend(ranked.values())


def to_onnx(function: Function, shape: tuple[int, ...]) -> bytes:
    """Opset 18, by way of LiteRT, whose converter has already folded and simplified the graph."""
    with _quietly(), tempfile.TemporaryDirectory() as folder:
        tf2onnx, onnx = _require("tf2onnx"), _require("onnx")
        path = Path(folder, "model.tflite")
        path.write_bytes(to_litert(function, shape))
        model, _ = tf2onnx.convert.from_tflite(str(path), opset=18)
    names = {model.graph.input[0].name: "image", model.graph.output[0].name: "restored"}
    for value in (*model.graph.input, *model.graph.output):
        value.name = names[value.name]
    for node in model.graph.node:
        for edges in (node.input, node.output):
            edges[:] = [names.get(name, name) for name in edges]
        if node.op_type == "TFL_RELU_0_TO_1":  # The one operation that tf2onnx does not know.
            node.op_type = "Clip"
            node.input.extend(["clip_0", "clip_1"])
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.array(bound, np.float32), f"clip_{bound}")
        for bound in (0, 1)
    )
    _give_scalars_rank(model, onnx)
    model.graph.doc_string = ""  # It holds the temporary path.
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def load_onnx(model: bytes) -> Callable[[np.ndarray], np.ndarray]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime: Any = _require("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = cores(), 3
    session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda image: np.asarray(session.run(None, {name: image})[0])


class Runtime(NamedTuple):
    """One format's two functions."""

    convert: Callable[[Function, tuple[int, ...]], bytes]
    load: Callable[[bytes], Runner]


RUNTIMES = {
    "stablehlo": Runtime(to_stablehlo, load_stablehlo),
    "litert": Runtime(to_litert, load_litert),
    "onnx": Runtime(to_onnx, load_onnx),
}
