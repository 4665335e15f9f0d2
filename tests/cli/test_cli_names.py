"""Names from a model stay text, and paths may hold spaces and accents."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from PIL import Image

from support import tflite_models, trainable
from support.onnx_models import make_model, random, tensor_info

# It would clear a terminal, retitle it and forge a line, and end a string in JSON, XML and C.
NAME = "\x1b[2J\x1b]0;x\x07\u009b\rFORGED\nFORGED\"'</text>*/\\"
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]|^FORGED", re.MULTILINE)


def hostile_onnx(last="Relu", domain=""):
    x, w, y, z, batch = (NAME + letter for letter in "xwyzb")
    nodes = [helper.make_node("MatMul", [x, w], [y], NAME), helper.make_node(last, [y], [z], NAME, domain=domain)]
    model = make_model(nodes, [tensor_info(x, [batch, 4])], [z], {w: random(4, 3)})
    model.graph.name = model.producer_name = NAME
    helper.set_model_props(model, {NAME: NAME})
    return model.SerializeToString()


def hostile_tflite(last="RELU"):
    model = tflite_models.Model()
    x = tflite_models.fed(random(1, 4), name=NAME + "x")
    y = model.op(
        "FULLY_CONNECTED", x, tflite_models.weights(3, 4), None, out=tflite_models.result("float32", name=NAME)
    )
    model.op(last, y, out=tflite_models.result("float32", name=NAME + "z"))
    tables = model.tables()
    graph = tables.subgraphs[0]
    ports = [
        [tflite_models.table("TensorMap", name=NAME, tensor_index=ids[0])] for ids in (graph.inputs, graph.outputs)
    ]
    tables.signatureDefs = [tflite_models.table("SignatureDef", signature_key=NAME, inputs=ports[0], outputs=ports[1])]
    return tflite_models.pack(tables)


MODELS = {
    "onnx": hostile_onnx,
    "tflite": hostile_tflite,
    "unknown ONNX operator": lambda: hostile_onnx(NAME, NAME),
    "unknown TFLite operator": lambda: hostile_tflite(NAME),
}
REPORTS = ["inspect m", "bench m --profile --seconds 0.01", "diff m m"]
COMMANDS = [
    *REPORTS,
    "inspect m --ir",
    "inspect m --ir=optimized",
    "inspect m --shape wrong=1",
    "run m",
    "run m x.npy",
    "run m a.npy",
    "run m wrong=x.npy",
    "run m x.npy --signature wrong",
    "bench m",
    "diff m sub.onnx",
    "classify m picture.png",
    "detect m picture.png",
    *(f"convert m out.{suffix}" for suffix in ("tflite", "circle", "onnx", "mnn")),
    "quantize m out.onnx --calibration x.npy",
    "quantize m out.tflite --calibration a.npy",
    "train m out.onnx --data data.npz --epochs 1",
    "train m out.onnx --data data.npz --epochs 1 --new-head",
]


@pytest.fixture
def files():
    np.save("x.npy", random(1, 4))
    np.savez("data.npz", x=random(30, 4), y=np.arange(30) % 3)
    Image.new("RGB", (8, 8)).save("picture.png")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("kind", MODELS)
def test_no_name_reaches_the_terminal_as_it_is(cli, kind):
    Path("m").write_bytes(MODELS[kind]())
    shown = ""
    for command in COMMANDS:
        done = cli.call(*command.split(), text=False)
        assert done.returncode in (0, 1), (command, done.stderr)
        shown += (text := (done.stdout + done.stderr).decode())
        assert not CONTROLS.search(text), command
    assert r"\x1b[2J" in shown


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("kind", ["onnx", "tflite"])
@pytest.mark.parametrize("command", REPORTS)
def test_json_stays_one_line_of_text(cli, kind, command):
    Path("m").write_bytes(MODELS[kind]())
    (line,) = cli.call(*command.split(), "--json").stdout.splitlines()
    assert line.isascii()
    assert "FORGED" in str(json.loads(line))
    assert not CONTROLS.search(line)


def test_paths_with_spaces_and_accents_and_stray_files_among_the_data(cli):
    home = Path("mes données (été)")
    model, data = home / "modèle 1.onnx", home / "les images"
    colours = {"rouge écarlate": "red", "vert foncé": "green", "bleu 天": "blue"}
    for name, colour in colours.items():
        (data / name).mkdir(parents=True)
        for index in range(4):
            Image.new("RGB", (8, 8), colour).save(data / name / f"nº {index}.PNG")
    model.write_bytes(trainable.classifier())

    def results():
        cli.call("quantize", model, home / "petit é.tflite", "--calibration", data, check=True)
        cli.call("train", model, home / "entraîné .onnx", "--data", data, "--new-head", "--epochs", "2", check=True)
        return [(home / name).read_bytes() for name in ("petit é.tflite", "entraîné .onnx")]

    clean = results()
    for stray in (".DS_Store", "Thumbs.db", "LISEZ MOI.txt", "__MACOSX/._nº 0.PNG", ".ipynb_checkpoints/nº 0.png"):
        for folder in (data, data / "vert foncé"):
            (folder / stray).parent.mkdir(exist_ok=True)
            (folder / stray).write_bytes(b"\0\5\x16\7 not a picture")
    assert results() == clean

    cli.call("convert", home / "entraîné .onnx", home / "ça va.mnn", check=True)
    cli.result("inspect", home / "ça va.mnn", "--graph", home / "le réseau.svg")
    listed = cli.call("classify", home / "ça va.mnn", data / "bleu 天/nº 0.PNG").stdout
    assert all(name in listed for name in colours)
