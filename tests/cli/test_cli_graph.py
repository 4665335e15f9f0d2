"""`tercel inspect --graph`."""

import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import tiny_models
from support.twin_models import as_onnx, as_tflite, filters

SVG = "{http://www.w3.org/2000/svg}"


def drawn(cli, model):
    """The lines of text in each node, and each edge as the first lines of its ends with its own text."""
    Path("model").write_bytes(model)
    assert cli.result("inspect", "model", "--graph", "graph.svg") == ""
    groups = {"node": [], "edge": []}
    for group in ElementTree.parse("graph.svg").iter(f"{SVG}g"):
        lines = [line.text.strip() for line in group.findall(f"{SVG}text")]
        groups.get(group.get("class"), []).append((group.findtext(f"{SVG}title"), lines))
    nodes = dict(groups["node"])
    edges = {(*(nodes[end][0] for end in ends.split("->")), *lines) for ends, lines in groups["edge"]}
    return list(nodes.values()), edges


def with_path(cli, folder):
    command = [cli.path, "inspect", "sub.onnx", "--graph", "graph.svg"]
    return subprocess.run(command, env=os.environ | {"PATH": str(folder)}, capture_output=True, text=True, check=False)


def test_a_box_for_each_operator_and_a_type_on_each_edge(cli):
    nodes, edges = drawn(cli, as_tflite(filters()))
    assert ["CONV_2D #0", "'layer0'", "float32[6,3,3,3]", "float32[6]"] in nodes
    inner = "float32[1,6,6,6]"
    assert edges == {
        ("t0", "CONV_2D #0", "float32[1,6,6,3]"),
        ("CONV_2D #0", "CONV_2D #1", inner),
        ("CONV_2D #1", "CONV_2D #2", inner),
        ("CONV_2D #0", "ADD #3", inner),
        ("CONV_2D #2", "ADD #3", inner),
        ("ADD #3", "CONV_2D #4", inner),
        ("CONV_2D #4", "MAX_POOL_2D #5", inner),
        ("MAX_POOL_2D #5", "layer_pool", "float32[1,3,3,6]"),
    }


def test_the_layout_is_the_file_s_own(cli):
    nodes, edges = drawn(cli, as_onnx(filters(), shape=("n", 3, 8, 8)))
    assert len(nodes) == 10 + 2
    assert {edge[2] for edge in edges} == {"float32[n,3,8,8]", "float32[n,6,8,8]", "float32[n,6,4,4]"}


def test_a_long_edge_is_cut(cli):
    steps = " ".join(f"t{i + 1} = Sin(t{i})" for i in range(50))
    _, edges = drawn(cli, tiny_models.from_text(f"g (float[2] t0) => (float[2] y) {{ {steps} y = Add(t0, t50) }}"))
    cut = {(start.split(" #")[0], end.split(" #")[0]) for start, end, _ in edges if "Sin" not in start + end}
    assert cut == {("t0", "to Add"), ("from t0", "Add"), ("Add", "y")}
    assert len(edges) == 54


def test_branches(cli):
    model = tiny_models.from_text("""
        g (bool c, float[2] x) => (float[2] y) {
            y = If(c) <then_branch = t () => (float[2] s) { s = Sin(x) },
                       else_branch = e () => (float[2] n) { n = Neg(x) }>
        }""")
    nodes, _ = drawn(cli, model)
    assert {"If", "Sin", "Neg"} <= {lines[0].split()[0] for lines in nodes if lines}


@pytest.mark.parametrize("name", ['a"]; n9 [URL="x', "<script>1</script>", "&lt; &", r"\N\n\\", "größe"])
def test_names_stay_text(cli, name):
    nodes, _ = drawn(cli, tiny_models.difference(first=name))
    shown = cli.json("inspect", "model")["inputs"][0]["name"]
    assert len(nodes) == 4 and [shown, "float32[2,3]"] in nodes


def test_names_that_graphviz_or_xml_can_t_hold(cli):
    nodes, _ = drawn(cli, tiny_models.difference(first="\uffff" + "é" * 20000 + "end"))
    assert any(lines[0].endswith("éend") and len(lines[0]) < 100 for lines in nodes)


def test_a_dot_file_is_what_graphviz_draws(cli):
    cli.result("inspect", "sub.onnx", "--graph", "graph.dot")
    cli.result("inspect", "sub.onnx", "--graph", "graph.svg")
    assert subprocess.check_output(["dot", "-Tsvg", "graph.dot"]) == Path("graph.svg").read_bytes()


def test_a_missing_or_failing_graphviz_leaves_the_old_picture(cli, folder):
    Path("graph.svg").write_text("old")
    done = with_path(cli, folder)
    assert done.returncode == 1 and "graph.svg: an SVG needs Graphviz" in done.stderr
    Path("dot").symlink_to(shutil.which("false"))
    done = with_path(cli, folder)
    assert done.returncode == 1 and "failed to draw the graph" in done.stderr
    assert Path("graph.svg").read_text() == "old"


def test_refusals(cli):
    assert cli.refusal("inspect", "sub.onnx", "--graph", "a.png") == "a.png: expected the extension .svg or .dot"
    assert cli.refusal("inspect", "sub.onnx", "--graph", "no/a.dot").startswith("no/a.dot: can't write the file")
    Path("link.dot").symlink_to("sub.onnx")
    assert cli.refusal("inspect", "sub.onnx", "--graph", "link.dot") == "link.dot: this is the model's own file"
    assert "--graph" in cli.refusal("inspect", "sub.onnx", "--graph", "a.svg", "--json", status=2)
