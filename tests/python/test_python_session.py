"""Arrays into and out of `Session.run`."""

import gc
import sys
from types import MappingProxyType

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tercel
from support import tiny_models
from support.tiny_models import A, B, difference, identity


@pytest.fixture(params=[False, True], ids=["fast", "reference"])
def open_session(request):
    return lambda model: tercel.Session(tercel.load(model), reference=request.param)


@pytest.mark.parametrize("inputs", [[A, B], (A, B), {"b": B, "a": A}, MappingProxyType({"b": B, "a": A})], ids=type)
def test_inputs_go_by_order_or_by_name(open_session, inputs):
    assert_array_equal(open_session(difference()).run(inputs)["y"], A - B, strict=True)


def test_outputs_keep_their_names_order_and_types(open_session):
    tiny_models.assert_three_outputs_of_a(open_session(tiny_models.THREE_OUTPUTS).run([A]))


LAYOUTS = {
    "Fortran": np.asfortranarray(A),
    "strided": np.repeat(A, 2, axis=1)[:, ::2],
    "reversed": A[::-1, ::-1],
    "broadcast": np.broadcast_to(A[0], (2, 3)),
    "big-endian": A.astype(">f4"),
    "read-only": np.frombuffer(A.tobytes(), np.float32).reshape(2, 3),
    "unaligned": np.frombuffer(b"\0" + A.tobytes(), np.float32, offset=1).reshape(2, 3),
    "buffer": memoryview(A),
}


@pytest.mark.parametrize("array", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_is_taken(open_session, array):
    assert_array_equal(open_session(difference()).run([array, B])["y"], np.asarray(array) - B)


@pytest.mark.parametrize("dtype", [*tiny_models.NUMPY_TYPES, ml_dtypes.bfloat16])
def test_every_type_comes_through(open_session, dtype):
    values = np.arange(5).astype(dtype)
    assert_array_equal(open_session(identity(dtype, [5])).run([values])["y"], values, strict=True)


def test_a_scalar_comes_through(open_session):
    assert_array_equal(open_session(identity("int64", [])).run([7])["y"], np.array(7), strict=True)


def test_open_dimensions_bind_on_each_run(open_session):
    session = open_session(difference(shape=["rows", 3]))
    for rows in (2, 1, 0, 2):
        assert_array_equal(session.run([A[:rows], B[:rows]])["y"], (A - B)[:rows], strict=True)


def test_results_outlive_later_runs_and_the_session(open_session):
    session = open_session(difference())
    results = [session.run([A * k, B])["y"] for k in range(5)]
    del session
    gc.collect()
    assert_array_equal(results, [A * k - B for k in range(5)])


def test_results_share_memory_with_nothing(open_session):
    model = tiny_models.from_text("""
        g (float[2] x) => (float[2] same, float[2] fixed, float[2] first, float[2] second) <float[2] w = {3, 4}> {
            same = Identity(x)
            fixed = Identity(w)
            first = Neg(x)
            second = Identity(first)
        }""")
    session, x = open_session(model), np.array([1, 2], np.float32)
    for _ in range(2):
        for result, expected in zip(session.run([x]).values(), [[1, 2], [3, 4], [-1, -2], [-1, -2]], strict=True):
            assert_array_equal(result, expected)
            result[:] = 0
    assert_array_equal(x, [1, 2])


def test_a_run_keeps_no_reference_to_its_inputs(open_session):
    session, a = open_session(difference()), A.copy()
    before = sys.getrefcount(a)
    session.run({"a": a, "b": B})
    with pytest.raises(tercel.Error):
        session.run([a])
    assert sys.getrefcount(a) == before


WRONG_INPUTS = [
    ([A], "expected 2 inputs ('a', 'b'), got 1"),
    ({"a": A}, "wrong input names: expected 'a', 'b'; got 'a'"),
    ({"a": A, "b": B, 0: B}, "wrong input names: expected 'a', 'b'; got 'a', 'b', 0"),
    ([A, B.T], "input 'b': expected float32[2,3], got float32[3,2]"),
    ([A, B.astype(np.float64)], "input 'b': expected float32[2,3], got float64[2,3]"),
    ([A, B.astype(np.complex128)], "input 'b': expected an array of float32, got one of complex128"),
    ([A, None], "input 'b': expected an array of float32, got one of object"),
    ([A, np.zeros((1,) * 20, np.float32)], "input 'b': expected 2 dimensions, got 20"),
]


@pytest.mark.parametrize(("inputs", "message"), WRONG_INPUTS)
def test_a_wrong_input_is_explained_and_harms_nothing(open_session, inputs, message):
    session = open_session(difference())
    with pytest.raises(tercel.Error) as raised:
        session.run(inputs)
    assert (raised.value.kind, str(raised.value)) == ("invalid_input", message)
    assert_array_equal(session.run([A, B])["y"], A - B)


def test_a_bare_array_is_not_taken_for_a_list_of_its_rows(open_session):
    with pytest.raises(TypeError, match=r"expected a dict or a list of arrays, got .*ndarray"):
        open_session(difference(shape=[3])).run(A)


def test_a_result_beyond_any_memory_exceeds_a_limit(open_session):
    session = open_session(tiny_models.from_text("g (float x, int64[2] n) => (float[a, b] y) { y = Expand(x, n) }"))
    with pytest.raises(tercel.Error) as raised:
        session.run([np.float32(1), np.array([2**40, 2**40])])
    assert raised.value.kind == "limit_exceeded"


@pytest.mark.parametrize("threads", [0, -1])
def test_a_session_needs_a_thread(threads):
    with pytest.raises(tercel.Error, match="thread") as raised:
        tercel.Session(tercel.load(difference()), threads=threads)
    assert raised.value.kind == "invalid_input"
