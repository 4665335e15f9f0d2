"""Constants of which only some elements are stored."""

import numpy as np
import pytest

import tercel
from support.compare import check_model
from support.tflite_models import check, const, fed, floats, integers, result, schema, single, table


def index_vector(numbers, width):
    kind = {1: "Uint8Vector", 2: "Uint16Vector", 4: "Int32Vector"}[width]
    return getattr(schema.SparseIndexVector, kind), table(kind, values=[int(number) for number in numbers])


def sparse(dense, compressed, blocks=None, order=None, width=4, **fields):
    """`blocks` has a size for some axes. `order` permutes the axes, and `compressed` counts in that order."""
    blocks = blocks or {}
    order = list(order or range(dense.ndim))
    sizes = [blocks.get(axis, 1) for axis in range(dense.ndim)]
    apart = dense.reshape([n for size, block in zip(dense.shape, sizes, strict=True) for n in (size // block, block)])
    inner = [2 * axis + 1 for axis in (*blocks, *(axis for axis in range(dense.ndim) if axis not in blocks))]
    tree = apart.transpose([2 * axis for axis in order] + inner)
    nodes, dimensions = [tree], []
    for level in range(dense.ndim + len(blocks)):
        dimension = table("DimensionMetadata", dense_size=tree.shape[level])
        kept = [[i for i, child in enumerate(node) if level not in compressed or child.any()] for node in nodes]
        if level in compressed:
            dimension.format = schema.DimensionType.SPARSE_CSR
            dimension.arraySegmentsType, dimension.arraySegments = index_vector(np.cumsum([0, *map(len, kept)]), width)
            dimension.arrayIndicesType, dimension.arrayIndices = index_vector([i for row in kept for i in row], width)
        nodes = [node[i] for node, indices in zip(nodes, kept, strict=True) for i in indices]
        dimensions.append(dimension)
    order += range(dense.ndim, len(dimensions))
    sparsity = table("SparsityParameters", traversal_order=order, block_map=list(blocks), dim_metadata=dimensions)
    return const(np.array(nodes, dense.dtype), shape=dense.shape, sparsity=sparsity, **fields)


def mostly_zero(*shape, dtype=np.float32):
    return (integers(*shape, low=-99, high=99) * (floats(*shape) > 1.3)).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
@pytest.mark.parametrize(
    "layout",
    [
        {"compressed": [2]},
        {"compressed": [0, 1, 2], "width": 1},
        {"compressed": [1], "width": 2},
        {"compressed": [2], "order": [2, 0, 1]},
        {"compressed": [2], "blocks": {2: 4}},
        {"compressed": [1, 2], "blocks": {0: 2, 2: 2}},
    ],
    ids=str,
)
def test_densify(layout, dtype):
    dense = mostly_zero(4, 3, 8, dtype=dtype)
    model = single("DENSIFY", sparse(dense, **layout))
    model.check()
    check_model(bytes(model), [], [dense], tolerance=0)


def test_nothing_is_stored():
    dense = np.zeros((2, 3), np.float32)
    check_model(bytes(single("DENSIFY", sparse(dense, [1]))), [], [dense])


@pytest.mark.parametrize("blocks", [None, {1: 4}])
def test_fully_connected(blocks):
    check("FULLY_CONNECTED", floats(3, 16), sparse(mostly_zero(5, 16), [1], blocks), const(floats(5)))


def test_quantized_fully_connected():
    dense = mostly_zero(5, 48, dtype=np.int8)
    x = fed(integers(3, 48, low=-128, high=127, dtype=np.int8), scale=0.1, zero_point=5)
    model, twin = (
        single("FULLY_CONNECTED", x, weights, None, out=result(np.int8, scale=0.3))
        for weights in (sparse(dense, [1], {1: 16}, scale=0.01), const(dense, scale=0.01))
    )
    model.check_like(twin)


@pytest.mark.parametrize(
    ("place", "field", "value", "complaint"),
    [
        ("sparsity", "traversalOrder", [0, 1], "2 axes in order, 3 dimensions and 1 block axes"),
        ("sparsity", "traversalOrder", [0, 1, 1], "its traversal order is not a permutation"),
        ("sparsity", "blockMap", [2], "axis 2"),
        ("block", "denseSize", 0, "blocks of 0 don't divide axis 1"),
        ("block", "denseSize", 3, "blocks of 3 don't divide axis 1"),
        ("rows", "denseSize", 3, "expected a dense dimension of 2, got 3"),
        ("rows", "format", 1, "a compressed dimension lacks its segments or indices"),
        ("rows", "format", 7, "there is no dimension format number 7"),
        ("segments", "values", [0, 2], "expected 3 segment bounds, got 2"),
        ("segments", "values", [0, 3, 2], "its segment bounds don't rise from 0 to 2"),
        ("segments", "values", [-1, 1, 2], "its segment bounds don't rise from 0 to 2"),
        ("segments", "values", [0, 1, 3], "its segment bounds don't rise from 0 to 2"),
        ("indices", "values", [0, 2], "the sparse index 2 is outside a dimension of 2"),
        ("indices", "values", [-1, 1], "the sparse index -1 is outside"),
        ("tensor", "data", np.float32([1]), "describes 4 values of float32, but it has 4 bytes"),
        ("tensor", "shape", (2**20, 2**19), "is too large"),
    ],
)
def test_impossible_sparsity(place, field, value, complaint):
    tensor = sparse(np.float32([[1, 2, 0, 0], [0, 0, 3, 4]]), [1], {1: 2}, name="w")
    rows, columns, block = tensor.sparsity.dimMetadata
    places = {"tensor": tensor, "sparsity": tensor.sparsity, "rows": rows, "block": block}
    setattr((places | {"segments": columns.arraySegments, "indices": columns.arrayIndices})[place], field, value)
    with pytest.raises(tercel.Error, match=f"'w': .*{complaint}"):
        tercel.load(bytes(single("DENSIFY", tensor)))
