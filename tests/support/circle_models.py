"""Turns the models of `tflite_models` into Circle files, whose own operators they hold as custom ones."""

from dataclasses import dataclass

import flatbuffers

# The code of each operator, and the tag and field types of its options.
OPERATORS = {
    "INSTANCE_NORM": (-2, 254, ("Float32", "Int8")),
    "BCQ_FULLY_CONNECTED": (-3, 253, ("Int32", "Int8")),
    "BCQ_GATHER": (-4, 252, ("Int32", "Int32")),
    "GRU": (-5, 251, ("Int8", "Bool", "Bool")),
    "RMS_NORM": (-6, 250, ("Float32",)),
    "ROPE": (-7, 249, ("Int32",)),
}


@dataclass
class _Options:
    types: tuple
    values: tuple

    def Pack(self, builder):
        builder.StartObject(len(self.types))
        for slot, (kind, value) in enumerate(zip(self.types, self.values, strict=False)):
            getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
        return builder.EndObject()


def circle_tables(model):
    """The `custom_options` of one of Circle's operators are the values of its options' fields, in order."""
    tables = model.tables()
    tables.version = 0
    for op in (op for subgraph in tables.subgraphs for op in subgraph.operators):
        if known := OPERATORS.get(tables.operatorCodes[op.opcodeIndex].customCode):
            _, op.builtinOptionsType, types = known
            op.builtinOptions, op.customOptions = _Options(types, op.customOptions or ()), None
    for code in tables.operatorCodes:
        if known := OPERATORS.get(code.customCode):
            code.builtinCode = code.deprecatedBuiltinCode = known[0]
            code.customCode = None
    return tables


def pack_circle(tables):
    builder = flatbuffers.Builder()
    builder.Finish(tables.Pack(builder), b"CIR0")
    return bytes(builder.Output())


def circle(model):
    return pack_circle(circle_tables(model))
