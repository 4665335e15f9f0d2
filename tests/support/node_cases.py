"""ONNX's own node tests."""

import re
import warnings

from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

INTEGER_TYPES = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
ELEMENT_TYPES = {
    getattr(TensorProto, name)
    for name in ("UNDEFINED", "BOOL", "FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE", *INTEGER_TYPES)
}
OPERATORS_OUT_OF_SCOPE = re.compile(r"ImageDecoder|.*Sequence(?<!ReverseSequence).*|Optional.*|TfIdfVectorizer")

RANDOM_OPERATORS = re.compile(r"Bernoulli|Multinomial|Random.*")


def generate_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The generators divide by zero and overflow on purpose.
        return collect_testcases(None)


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_of(attribute.g)


def is_in_scope(model):
    """Whether it has only operators of the default domain, on tensors of the element types that Tercel has."""
    ports = [*model.graph.input, *model.graph.output]
    nodes = list(nodes_of(model.graph))
    types = {port.type.tensor_type.elem_type for port in ports}
    types |= {attribute.i for node in nodes for attribute in node.attribute if attribute.name == "to"}
    return (
        all(port.type.HasField("tensor_type") for port in ports)
        and types <= ELEMENT_TYPES
        and not any(node.domain or OPERATORS_OUT_OF_SCOPE.fullmatch(node.op_type) for node in nodes)
    )


def is_random(case):
    """Whether it expects NumPy's random numbers. Other tests check the distributions of Tercel's."""
    nodes = list(nodes_of(case.model.graph))
    if any(node.op_type == "Dropout" and len(node.input) == 3 for node in nodes):
        _, ratio, training = case.data_sets[0][0]
        return bool(training and ratio)
    return any(RANDOM_OPERATORS.fullmatch(node.op_type) for node in nodes)


def to_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else value
