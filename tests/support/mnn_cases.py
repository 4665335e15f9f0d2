"""MNN files of one operator, as lines of a parametrised test."""

import numpy as np
import pytest

import tercel
from support.mnn_models import Net


def ramp(*shape, dtype=np.float32):
    """No two elements are equal, and none is 0."""
    return np.arange(1, np.prod(shape, dtype=int) + 1, dtype=dtype).reshape(shape)


class Case:
    """Arrays are fed, and numbers and lists are constants. `table` is its type's name, and `fields` are its fields.

    MNN is the oracle unless the results are `expected`.
    """

    def __init__(self, kind, *operands, table=None, outputs=1, layout="NCHW", plain="NCHW", expected=None, **fields):
        self.kind, self.operands, self.table, self.fields = kind, operands, table, fields
        self.outputs, self.expected = outputs, expected
        self.layout = layout  # Of the arrays that have images' rank.
        self.plain = plain  # Of the other operands, and the operator's default.

    def __str__(self):
        return "-".join([self.kind, self.layout, *(f"{name}={value}" for name, value in self.fields.items())])[:80]

    def build(self, open_dims=False):
        net = Net()

        def add(operand):
            if isinstance(operand, np.ndarray):
                dims = [-1] * operand.ndim if open_dims and operand.dtype == np.float32 else None
                return net.input(operand, self.layout if operand.ndim > 2 else self.plain, dims)
            values = np.asarray(operand)
            return net.constant(values.astype(np.float32 if values.dtype.kind == "f" else np.int32), self.plain)

        inputs = [add(operand) for operand in self.operands]
        return net, net.op(self.kind, inputs, self.table, outputs=self.outputs, layout=self.plain, **self.fields)

    def check(self, open_dims=False):
        net, outputs = self.build(open_dims)
        net.check(*outputs, expected=self.expected)

    def check_refusal(self, complaint):
        net, outputs = self.build()
        model = net.build(*outputs)
        with pytest.raises(tercel.Error, match=f"{self.kind}.*{complaint}"):
            tercel.Session(tercel.load(model)).run(net.inputs)
