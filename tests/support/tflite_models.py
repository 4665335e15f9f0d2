"""Builds .tflite models, and holds Tercel's results on them against TFLite's reference kernels.

One line makes and checks a model of one operator:

    check("CONV_2D", floats(1, 5, 5, 3), weights(4, 3, 3, 3), None, strides=(2, 1), activation="RELU")

An operand is a `Tensor`, an array (an input, and its sample), a list or number (an int32 or float32 constant) or None
(absent). Options have the names of the schema's fields, and enumerations are strings. A larger model is a `Model`:

    model = Model()
    model.op("TANH", model.op("ADD", floats(2, 3), 1.5))
    model.check()
"""

import re
import zlib
from dataclasses import dataclass, replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from support.compare import check_model


def _generator(*arguments):
    """The same arguments always give the same numbers, whichever tests ran before."""
    return np.random.default_rng(zlib.crc32(repr(arguments).encode()))


def floats(*shape, low=-2.0, high=2.0, dtype=np.float32, seed=0):
    return np.asarray(_generator(shape, low, high, seed).uniform(low, high, shape), dtype)


def integers(*shape, low=-9, high=9, dtype=np.int32, seed=0):
    """From `low` to `high`, both included."""
    return np.asarray(_generator(shape, low, high, seed).integers(low, high, shape, endpoint=True), dtype)


def booleans(*shape, seed=0):
    return integers(*shape, low=0, high=1, dtype=bool, seed=seed)


@dataclass(eq=False)
class Tensor:
    """A tensor of a model. It joins a subgraph where it is first used; using it again refers to the same one."""

    role: str  # "input", "constant", "variable" or "result"
    type: str  # As the schema names it: "FLOAT32".
    shape: tuple = ()  # TFLite and Tercel both work out a result's for themselves.
    data: np.ndarray | None = None  # A constant's bytes, or an input's sample.
    name: str | None = None
    open_axes: tuple = ()  # Those that are -1 in the shape signature.
    scale: object = None  # One, or a list along `quantized_axis`.
    zero_point: object = 0
    quantized_axis: int = 0
    sparsity: schema.SparsityParametersT | None = None


def _type_name(dtype):
    return dtype.upper() if isinstance(dtype, str) else np.dtype(dtype).name.upper()


def _holding(role, data, fields):
    if not isinstance(data, np.ndarray | np.generic):
        data = np.asarray(data)
        narrow = {"i": np.int32, "f": np.float32 if data.size else np.int32}
        data = data.astype(narrow.get(data.dtype.kind, data.dtype))
    return replace(Tensor(role, _type_name(data.dtype), data.shape, np.asarray(data)), **fields)


def fed(sample, **fields):
    """An input. Here and below, `fields` are those of `Tensor`."""
    return _holding("input", sample, fields)


def const(data, **fields):
    """A constant. Packed or sparse `data` needs the `type` or `shape` that it stands for."""
    return _holding("constant", data, fields)


def pack_int4(elements, **fields):
    """A constant of elements from -8 to 7."""
    nibbles = np.append(elements, [0] * (elements.size % 2)).astype(np.uint8) & 15
    return const(nibbles[::2] | nibbles[1::2] << 4, **{"type": "INT4", "shape": elements.shape} | fields)


def weights(*shape, **distribution):
    return const(floats(*shape, **{"seed": "weights"} | distribution))


def variable(dtype, shape, **fields):
    return Tensor("variable", _type_name(dtype), shape, **fields)


def result(dtype, **fields):
    return Tensor("result", _type_name(dtype), **fields)


def _as_operand(operand):
    if operand is None or isinstance(operand, Tensor):
        return operand
    return fed(operand) if isinstance(operand, np.ndarray) else const(operand)


def table(kind, **fields):
    """A table of the schema: `table("Metadata", name="x", buffer=1)`."""
    made = getattr(schema, kind + "T")()
    for name, value in fields.items():
        attribute = re.sub("_(.)", lambda match: match[1].upper(), name)
        assert hasattr(made, attribute), f"{kind} has no field {name}"
        setattr(made, attribute, value)
    return made


# The options tables that are not named after their operator.
_OPTIONS_TABLES = {
    operator: kind
    for kind, operators in {
        "Conv3DOptions": "CONV_3D_TRANSPOSE",
        "L2NormOptions": "L2_NORMALIZATION",
        "Pool2DOptions": "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
        "RandomOptions": "MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM",
        "ReducerOptions": "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM",
        "SequenceRNNOptions": "UNIDIRECTIONAL_SEQUENCE_RNN",
    }.items()
    for operator in operators.split()
}
_ENUMERATIONS = {
    "combiner": schema.CombinerType,
    "fused_activation_function": schema.ActivationFunctionType,
    "kernel_type": schema.LSTMKernelType,
    "mode": schema.MirrorPadMode,
    "padding": schema.Padding,
    "reduce_function": schema.ReduceWindowFunction,
    "type": schema.LSHProjectionType,
    "weights_format": schema.FullyConnectedOptionsWeightsFormat,
}
# Each stands for the fields of the last spatial axes: `strides=(2, 1)` is stride_h=2, stride_w=1.
PER_AXIS = {
    "strides": ("stride_d", "stride_h", "stride_w"),
    "dilations": ("dilation_d_factor", "dilation_h_factor", "dilation_w_factor"),
    "filter": ("filter_height", "filter_width"),
}


def options_kind(operator):
    """The name of the operator's options table, if it has one."""
    wanted = _OPTIONS_TABLES.get(operator, operator.replace("_", "") + "Options").lower()
    return next(
        (kind for kind in [*vars(schema.BuiltinOptions), "ReduceWindowOptions"] if kind.lower() == wanted), None
    )


def _options_of(operator, options):
    """The operator's fields that hold them. Strides are 1 unless given, and `activation` is the fused activation."""
    kind = options_kind(operator)
    if kind is None:
        assert not options, f"{operator} has no options"
        return {}

    fields = {f"stride_{axis}": 1 for axis in "dhw" if hasattr(table(kind), f"stride{axis.upper()}")}
    for name, value in options.items():
        name = "fused_activation_function" if name == "activation" else name
        if name in PER_AXIS:
            fields.update(zip(PER_AXIS[name][-len(value) :], value, strict=True))
        elif isinstance(value, str) and name not in ("container", "shared_name"):
            fields[name] = getattr(_ENUMERATIONS.get(name, schema.TensorType), value)
        else:
            fields[name] = value
    union, tags = ("", schema.BuiltinOptions) if kind in vars(schema.BuiltinOptions) else ("2", schema.BuiltinOptions2)
    return {f"builtin_options{union}_type": getattr(tags, kind), f"builtin_options{union}": table(kind, **fields)}


def _code_of(operator):
    code = getattr(schema.BuiltinOperator, operator, schema.BuiltinOperator.CUSTOM)
    custom_code = operator if code == schema.BuiltinOperator.CUSTOM else None
    made = table("OperatorCode", builtin_code=code, deprecated_builtin_code=min(code, 127), custom_code=custom_code)
    made.version = 2 if operator == "BROADCAST_TO" else 1  # The first that the interpreter knows.
    return made


def _tensor_table(tensor, name, buffers):
    made = table("Tensor", name=name, type=getattr(schema.TensorType, tensor.type), shape=list(tensor.shape))
    made.isVariable = tensor.role == "variable"
    made.sparsity = tensor.sparsity
    if tensor.open_axes:
        made.shapeSignature = [-1 if axis in tensor.open_axes else size for axis, size in enumerate(tensor.shape)]
    if tensor.scale is not None:
        scale = np.atleast_1d(tensor.scale)
        zero_point = np.full(scale.shape, tensor.zero_point) if np.ndim(tensor.zero_point) == 0 else tensor.zero_point
        made.quantization = table(
            "QuantizationParameters",
            scale=scale.astype(np.float32),
            zero_point=np.asarray(zero_point, np.int64),
            quantized_dimension=tensor.quantized_axis,
        )
    if tensor.role == "constant":
        made.buffer = len(buffers)
        buffers.append(table("Buffer", data=np.frombuffer(tensor.data.tobytes(), np.uint8)))
    return made


class Subgraph:
    """Its inputs are in the order of first use, and its outputs are the results that nothing reads, unless set."""

    def __init__(self, index):
        self.index = index
        self.inputs = []
        self.outputs = None
        self._operators = []

    def input(self, sample, **fields):
        self.inputs.append(fed(sample, **fields))
        return self.inputs[-1]

    def op(self, operator, *operands, out=None, custom_options=None, **options):
        """Adds a builtin operator or, by any other name, a custom one, and returns its result.

        `out` is the result's element type or `result(...)`; by default the type and quantization of the first operand.
        A list of these gives a list of results.
        """
        operands = [_as_operand(operand) for operand in operands]
        self.inputs += dict.fromkeys(x for x in operands if x and x.role == "input" and x not in self.inputs)
        if out is None:
            first = operands[0]
            out = result(first.type, scale=first.scale, zero_point=first.zero_point)
        results = [x if isinstance(x, Tensor) else result(x) for x in (out if isinstance(out, list) else [out])]
        self._operators.append((operator, operands, results, _options_of(operator, options), custom_options))
        return results if isinstance(out, list) else results[0]

    def _table(self, codes, buffers):
        indices = {}

        def indices_of(tensors):
            return [-1 if x is None else indices.setdefault(x, len(indices)) for x in tensors]

        made = table("SubGraph", inputs=indices_of(self.inputs), operators=[])
        for operator, operands, results, options, custom_options in self._operators:
            made.operators.append(
                table(
                    "Operator",
                    opcode_index=codes.setdefault(operator, len(codes)),
                    inputs=indices_of(operands),
                    outputs=indices_of(results),
                    custom_options=custom_options,
                    **options,
                )
            )
        read = {index for op in made.operators for index in op.inputs}
        unread = [index for op in made.operators for index in op.outputs if index not in read]
        made.outputs = unread if self.outputs is None else indices_of(self.outputs)
        made.tensors = [_tensor_table(x, f"t{i}" if x.name is None else x.name, buffers) for x, i in indices.items()]
        return made


class Model(Subgraph):
    """The main subgraph, and the file around it."""

    def __init__(self):
        super().__init__(0)
        self._subgraphs = [self]
        self.signatures = {}  # The Subgraph of each key. Its ports go by their tensors' names.
        self.metadata = {}  # The bytes of each name.

    def subgraph(self):
        self._subgraphs.append(Subgraph(len(self._subgraphs)))
        return self._subgraphs[-1]

    def tables(self):
        """The file as the schema's objects, for a test to alter and `pack`."""
        codes, buffers = {}, [table("Buffer")]
        subgraphs = [subgraph._table(codes, buffers) for subgraph in self._subgraphs]
        made = table("Model", version=3, subgraphs=subgraphs, buffers=buffers, metadata=[], signature_defs=[])
        made.operatorCodes = [_code_of(operator) for operator in codes]
        for name, data in self.metadata.items():
            made.metadata.append(table("Metadata", name=name, buffer=len(buffers)))
            buffers.append(table("Buffer", data=np.frombuffer(data, np.uint8)))
        for key, subgraph in self.signatures.items():
            graph = subgraphs[subgraph.index]
            inputs, outputs = (
                [table("TensorMap", name=graph.tensors[index].name, tensor_index=index) for index in ports]
                for ports in (graph.inputs, graph.outputs)
            )
            made.signatureDefs.append(
                table("SignatureDef", signature_key=key, subgraph_index=subgraph.index, inputs=inputs, outputs=outputs)
            )
        return made

    def __bytes__(self):
        return pack(self.tables())

    @property
    def samples(self):
        return [x.data for x in self.inputs]

    def check(self, tolerance=1e-5, reference=True):
        check_file(bytes(self), self.samples, tolerance, reference)

    def check_like(self, twin, tolerance=1e-5):
        """For a model that TFLite can't run: holds it against what TFLite makes of another that means the same."""
        check_model(bytes(self), self.samples, Oracle(bytes(twin)).run(twin.samples), tolerance)


def pack(tables):
    builder = flatbuffers.Builder()
    builder.Finish(tables.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Oracle:
    """TFLite's interpreter. Variables last from run to run.

    `reference=False` takes its usual kernels, for the few operators whose reference kernel is missing or wrong.
    """

    def __init__(self, file, reference=True, kernels=None):
        if kernels is None:
            kernels = OpResolverType.BUILTIN_REF if reference else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self.interpreter = Interpreter(model_content=file, experimental_op_resolver_type=kernels)

    def run(self, inputs):
        interpreter = self.interpreter
        ports = list(zip(interpreter.get_input_details(), inputs, strict=True))
        for port, array in ports:
            if tuple(port["shape"]) != array.shape:
                interpreter.resize_tensor_input(port["index"], array.shape, strict=True)
        interpreter.allocate_tensors()
        for port, array in ports:
            interpreter.set_tensor(port["index"], array)
        interpreter.invoke()
        return [
            np.empty(port["shape"], port["dtype"]) if 0 in port["shape"] else interpreter.get_tensor(port["index"])
            for port in interpreter.get_output_details()
        ]


def check_file(file, inputs, tolerance=1e-5, reference=True):
    check_model(file, inputs, Oracle(file, reference).run(inputs), tolerance)


def single(operator, *operands, **options):
    """A model of one operator, from the arguments of `Subgraph.op`."""
    model = Model()
    model.op(operator, *operands, **options)
    return model


def check(operator, *operands, tolerance=1e-5, reference=True, **options):
    single(operator, *operands, **options).check(tolerance, reference)
