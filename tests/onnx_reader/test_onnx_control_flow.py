"""Branches, loops and functions."""

import numpy as np
import pytest
from onnx import parser

import tercel
from support.onnx_models import check_against_onnxruntime, random

X = random(2, 3)


def parse(text, opset=18):
    return parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "my": 1]>\n{text}')


def function(text, opset=18, overload=""):
    return f'\n<domain: "my", overload: "{overload}", opset_import: ["": {opset}, "my": 1]>\n{text}\n'


def load(model):
    return tercel.load(model.SerializeToString())


def assert_refused(model, kind, message):
    with pytest.raises(tercel.Error, match=message) as raised:
        load(model)
    assert raised.value.kind == kind


@pytest.mark.parametrize("outer", [False, True])
@pytest.mark.parametrize("inner", [False, True])
def test_branches_see_the_names_around_them(outer, inner):
    model = parse("""g (bool a, bool b, float[N, 3] x) => (float[?, 3] y) <float[3] w = {1, 2, 3}> {
        y = If (a) <then_branch = t () => (float[?, 3] r) {
            s = Mul(late, w)
            r = If (b) <then_branch = tt () => (float[?, 3] u) { u = Add(s, x) },
                        else_branch = te () => (float[?, 3] u) { u = Concat <axis = 0> (s, late) }>
        }, else_branch = e () => (float[?, 3] r) <float[1] own = {5}> { r = Sub(x, own) }>
        late = Relu(x)
    }""")
    check_against_onnxruntime(model, {"a": np.array(outer), "b": np.array(inner), "x": X})


def squeeze_if_one(x, y):
    """What PyTorch writes for `squeeze(-1)`."""
    return f"""
        {y}_size = Shape <start = -1> ({x})
        {y}_is_one = Equal({y}_size, one)
        {y} = If ({y}_is_one) <then_branch = t () => ({y}_a) {{ {y}_a = Squeeze({x}, last) }},
                               else_branch = e () => ({y}_b) {{ {y}_b = Identity({x}) }}>"""


LISTS = "<int64[1] one = {1}, int64[1] last = {-1}, float[2, 1] w = {3, 4}>"


@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 3, 1), (2, 1, 1)])
@pytest.mark.parametrize("taken", [False, True])
def test_branches_that_differ_in_rank(shape, taken):
    model = parse(f"""g (bool c, float[A, B, C] x) => (y, shape) {LISTS} {{
        r = If (c) <then_branch = t () => (q) {{ {squeeze_if_one("x", "p")} {squeeze_if_one("p", "q")} }},
                    else_branch = e () => (n) {{ n = Neg(x) }}>
        s = Softmax(r)
        y = Reshape(s, last)
        shape = Shape(s)
    }}""")
    check_against_onnxruntime(model, {"c": np.array(taken), "x": random(*shape)})


def test_a_branch_that_does_not_fit_the_rest_fails_only_if_taken():
    model = parse(f"g (float[A, 2, C] x) => (y) {LISTS} {{ {squeeze_if_one('x', 'p')} y = Gemm(p, w) }}")
    check_against_onnxruntime(model, {"x": random(3, 2, 1)})
    for reference in (False, True):
        with pytest.raises(tercel.Error, match=r"Squeeze|Gemm"):
            tercel.Session(load(model), reference=reference).run([random(3, 2, 2)])


def test_an_invalid_branch_is_reported_when_taken():
    model = parse("""g (bool c, float[2, 3] x) => (y) {
        y = If (c) <then_branch = t () => (a) { a = MatMul(x, x) }, else_branch = e () => (b) { b = Neg(x) }> }""")
    session = tercel.Session(load(model))
    np.testing.assert_array_equal(session.run([np.array(False), X])["y"], -X)
    with pytest.raises(tercel.Error, match="If #0: the branch that is taken is invalid: MatMul #0"):
        session.run([np.array(True), X])


def test_bad_branches():
    def branches(then, otherwise, condition="c"):
        return parse(f"""g (bool c, float[2, 3] x) => (y) <bool no = {{0}}> {{ y = If ({condition})
            <then_branch = t () => (a) {{ {then} }}, else_branch = e () => (a) {{ {otherwise} }}> }}""")

    assert_refused(branches("a = Foo(x) b = Bar(a)", "a = Foo(x)"), "unsupported", r"Bar, Foo \(2 times\)$")
    assert_refused(branches("a = Neg(x)", "a = Neg(nothing)"), "invalid_model", "nothing defines 'nothing'")
    assert_refused(branches("a = Neg(x)", "a = Neg(y)"), "invalid_model", "cycle")
    assert_refused(branches("a = MatMul(x, x)", "a = MatMul(x, x)"), "invalid_model", "If #0: MatMul #0")
    assert_refused(branches("a = Neg(x)", "a = Neg(x)", "x"), "invalid_model", "expected one bool")
    assert_refused(branches("a = Neg(x)", "a = Size(x)"), "unsupported", "different ranks")
    assert load(branches("a = Foo(x)", "a = Neg(x)", "no")).outputs[0].shape == (2, 3)


@pytest.mark.parametrize(("trips", "condition"), [("n", "go"), ("n", '""'), ('""', "go")])
@pytest.mark.parametrize(("n", "go"), [(2, True), (9, True), (0, True), (3, False)])
def test_loop(trips, condition, n, go):
    model = parse(f"""g (int64 n, bool go, float[2, 3] x) => (float[?, 3] grown, float[?, 2, 3] all) {{
        grown, all = Loop ({trips}, {condition}, x) <body = b (int64 i, bool c, float[?, 3] v)
                => (bool more, float[?, 3] longer, float[2, 3] item) <int64 four = {{4}}> {{
            more = Less(i, four)
            factor = Cast <to = 1> (i)
            item = Mul(x, factor)
            longer = Concat <axis = 0> (v, item)
        }}>
    }}""")
    check_against_onnxruntime(model, {"n": np.array(n), "go": np.array(go), "x": X})


SCAN_BODY = """body = b (float[?] s, float[?] p, float[?] q) => (float[?] next, float[?] item) {
    half = Mul(s, p)
    next = Add(half, q)
    item = Neg(next) }, num_scan_inputs = 2"""


@pytest.mark.parametrize(
    ("attributes", "shape"),
    [
        ("scan_input_directions = [0, 0]", (4, 3)),
        ("scan_input_directions = [1, 0], scan_output_directions = [1]", (4, 3)),
        ("scan_input_axes = [0, -1], scan_output_axes = [1]", (3, 4)),
    ],
)
def test_scan(attributes, shape):
    model = parse(f"""g (float[3] s0, float[?, ?] a, float[?, ?] b) => (last, all) {{
        last, all = Scan (s0, a, b) <{SCAN_BODY}, {attributes}> }}""")
    check_against_onnxruntime(model, {"s0": random(3), "a": random(4, 3), "b": random(*shape, seed=1)})
    with pytest.raises(tercel.Error, match="differ in length"):
        tercel.Session(load(model)).run([random(3), random(2, 3), random(*shape)])


@pytest.mark.parametrize("lengths", ['""', "n"])
def test_scan_of_opset_8(lengths):
    text = f"""g (int64[2] n, float[2, 3] s0, float[2, 4, 3] a, float[2, 4, 3] b) => (last, all) {{
        last, all = Scan ({lengths}, s0, a, b) <{SCAN_BODY}, directions = [0, 1]> }}"""
    feeds = {"n": np.array([4, 2]), "s0": X, "a": random(2, 4, 3), "b": random(2, 4, 3, seed=1)}
    check_against_onnxruntime(parse(text, opset=8), feeds)


def test_functions():
    model = parse(
        """g (float[2, 3] x, bool c) => (float[2, 3] a, float[2, 3] b, float[2, 3] d) <float low = {-0.1}> {
            a = my.Outer <slope = 0.5> (x, c, low)
            b = my.Outer (x, c)
            d = my.Leak:negated (x)
        }"""
        + function("""Outer <slope: float = 0.25> (v, c, low) => (y) {
            x = If (c) <then_branch = t () => (float[2, 3] r) { r = my.Leak <a: float = @slope> (v) },
                        else_branch = e () => (float[2, 3] r) { r = my.Leak (v) }>
            y = Clip(x, low) }""")
        + function("Leak <a> (x) => (y) { y = LeakyRelu <alpha: float = @a> (x) }")
        + function("Leak (x) => (y) { y = Neg(x) }", overload="negated")
    )
    for condition, slopes in [(True, (0.5, 0.25)), (False, (0.01, 0.01))]:
        a, b, d = tercel.Session(load(model)).run([X, np.array(condition)]).values()
        np.testing.assert_allclose(a, np.maximum(X, X * slopes[0]).clip(-0.1), 1e-6)
        np.testing.assert_allclose(b, np.maximum(X, X * slopes[1]), 1e-6)
        np.testing.assert_array_equal(d, -X)


CALL = "g (float[2, 3] x) => (y) { y = my.F0(x) }"


def test_a_function_has_its_own_opset():
    model = parse(CALL + function("F0 (x) => (y) { y = Unsqueeze <axes = [0]> (x) }", opset=11))
    assert load(model).outputs[0].shape == (1, 2, 3)


def test_bad_functions():
    def chain(count, body):
        return parse(
            CALL
            + "".join(function(f"F{i} (x) => (y) {{ {body.format(f'my.F{i + 1}')} }}") for i in range(count))
            + function(f"F{count} (x) => (y) {{ y = Identity(x) }}")
        )

    assert_refused(chain(2, "a = {}(x) y = my.F0(a)"), "invalid_model", "my.F0 calls itself")
    assert_refused(chain(1, "y = {}(x, x)"), "invalid_model", "the function has no input 1")
    assert_refused(chain(1, "a, y = {}(x)"), "invalid_model", "no output 1")
    assert_refused(chain(1, "y = Foo(x)"), "unsupported", "unsupported operators: Foo$")
    assert_refused(chain(40, "y = {}(x)"), "limit_exceeded", "over the limit nesting=32")
    assert_refused(chain(30, "a = {0}(x) y = {0}(a)"), "limit_exceeded", "too many nodes")


def test_float16_is_rounded_by_conversions_but_not_between_operators():
    model = parse("""g (float16[1] x, float16[1] tiny) => (kept, lost) {
        sum = Add(x, tiny)
        same = Cast <to = 10> (sum)
        kept = Sub(same, x)
        wide = Cast <to = 1> (sum)
        rounded = Cast <to = 10> (wide)
        lost = Sub(rounded, x) }""")
    kept, lost = tercel.Session(load(model)).run([np.float16([1]), np.float16([2**-12])]).values()
    assert (kept.dtype, kept[0], lost[0]) == (np.float16, 2**-12, 0)


def test_random_numbers_differ_between_iterations_and_runs():
    model = parse("""g (int64 n) => (all) { all = Loop (n, "") <body = b (int64 i, bool c) => (bool go, drawn) {
        go = Identity(c)
        drawn = RandomUniform <shape = [2], dtype = 11> () }> }""")
    session = tercel.Session(load(model))
    assert np.unique([session.run([np.array(3)])["all"] for _ in range(3)]).size == 18
