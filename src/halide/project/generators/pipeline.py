"""The inputs and the output of one generator. All their bounds are constants."""

import halide as hl
from generators.tensor import Shape, Stage, Tensor, define


def _fix_layout(buffer: hl.OutputImageParam, shape: Shape) -> None:
    stride = 1
    for dimension, size in enumerate(reversed(shape)):
        buffer.dim(dimension).set_bounds(0, size).set_stride(stride)
        stride *= size


class Pipeline:
    result: Stage
    stages: tuple[Stage, ...]

    def __init__(self) -> None:
        self.inputs: list[hl.ImageParam] = []

    def input(self, dtype: hl.Type, shape: Shape) -> Tensor:
        buffer = hl.ImageParam(dtype, len(shape), f"x{len(self.inputs)}")
        _fix_layout(buffer, shape)
        self.inputs.append(buffer)
        return Tensor(dtype, shape, lambda index: buffer[list(reversed(index))])

    def output(self, tensor: Tensor, dtype: hl.Type, shape: Shape) -> None:
        assert (tensor.dtype, list(tensor.shape)) == (dtype, list(shape)), f"got {tensor.dtype}{tensor.shape}"
        # Only the Funcs of sums are left free to fuse their multiplications and additions.
        func = define("output", len(shape), lambda index: hl.strict_float(tensor.at(index)))
        _fix_layout(func.output_buffer(), shape)
        for variable, size in zip(func.args(), reversed(shape), strict=True):
            func.bound(variable, 0, size)
        self.result, self.stages = Stage(func, shape), tensor.stages
