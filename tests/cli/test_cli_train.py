import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from support import trainable

QUICK = ("--epochs", "6", "--learning-rate", "0.01")


@pytest.fixture(autouse=True)
def files(folder):
    Path("in.onnx").write_bytes(trainable.classifier())
    trainable.save_pictures("data", 90)


def train(cli, *arguments, out="out.tflite", data="data"):
    done = cli.call("train", "in.onnx", out, "--data", data, *arguments)
    assert done.returncode == 0, done.stderr
    return done


def names_unseen_pictures(cli, model, names=trainable.COLOURS):
    paths = trainable.save_pictures("unseen", 12, names, seed=1)
    lines = cli.call("classify", model, *paths, "--json").stdout.splitlines()
    return [json.loads(line)["classes"][0]["label"] for line in lines] == [path.parent.name for path in paths]


@pytest.mark.parametrize("out", ["out.tflite", "out.circle", "out.onnx", "out.mnn"])
def test_classify_needs_neither_the_labels_nor_the_normalisation_again(cli, out):
    train(cli, "--epochs", "30", "--learning-rate", "0.002", "--mean", "0,100,200", "--std", "40", out=out)
    assert names_unseen_pictures(cli, out)
    assert "mean 0,100,200 and std 40" in cli.call("classify", out, "data/red/2.png").stderr


def test_a_new_head_takes_other_classes(cli):
    trainable.save_pictures("two", 40, ("sky", "trees"))
    message = cli.refusal("train", "in.onnx", "out.onnx", "--data", "two")
    assert message.startswith("two: expected a subfolder for each of the model's 3 classes, got 2; a new head")
    assert "computing features\n" in train(cli, "--new-head", data="two").stderr
    assert names_unseen_pictures(cli, "out.tflite", ("sky", "trees"))


def test_folders_with_numbers_are_those_classes(cli):
    Path("in.onnx").write_bytes(trainable.classifier(classes=11))
    for number in range(11):
        Path(f"numbered/{number}").mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(f"numbered/{number}/a.png")
    train(cli, "--epochs", "1", data="numbered")
    answer = json.loads(cli.call("classify", "out.tflite", "data/red/2.png", "--json", "--top", "11").stdout)
    assert sorted((each["class"], each["label"]) for each in answer["classes"]) == [(i, str(i)) for i in range(11)]


def test_the_result_goes_to_standard_output_and_each_epoch_to_standard_error(cli):
    done = train(cli, *QUICK)
    report = json.loads(train(cli, *QUICK, "--json").stdout)
    lines = [
        "; validation ".join(f"loss {score['loss']:.4g}, accuracy {score['accuracy']:.1%}" for score in epoch.values())
        for epoch in report["epochs"]
    ]
    assert done.stderr.splitlines() == [
        *(f"tercel: {note}" for note in report["notes"]),
        *(f"tercel: epoch {number}/6: {line}" for number, line in enumerate(lines, 1)),
    ]
    assert done.stdout == f"saved epoch {report['saved_epoch']}: {lines[report['saved_epoch'] - 1]}\n"
    assert "samples: 81 to train on, 9 to validate" in report["notes"]


def test_a_terminal_gets_a_bar_with_loss_and_accuracy(cli):
    screen, terminal = pty.openpty()
    assert cli.call("train", "in.onnx", "out.onnx", "--data", "data", "--epochs", "1", stderr=terminal).returncode == 0
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    assert re.search(r"epoch 1/1 \[=+ +\] 32/90 loss [\d.]+, accuracy [\d.]+%", shown)


def test_the_plot_has_a_point_for_each_epoch_on_each_curve(cli):
    train(cli, *QUICK, "--plot", "curves.svg")
    curves = [line.get("points").split() for line in ElementTree.parse("curves.svg").iterfind(".//{*}polyline")]
    assert list(map(len, curves)) == [6] * 4
    losses = [float(point.split(",")[1]) for point in curves[0]]
    assert losses[0] < losses[-1]  # The page's y axis points down.


def test_the_same_seed_gives_the_same_file_from_pictures_and_from_keras_arrays(cli):
    x, y = trainable.pictures(60)
    np.savez("keras.npz", x_train=x[:45], y_train=y[:45], x_test=x[45:], y_test=y[45:])
    for data in ("data", "keras.npz"):
        files = []
        for seed in "112":
            done = train(cli, "--from-scratch", "--epochs", "1", "--seed", seed, data=data)
            files.append(Path("out.tflite").read_bytes())
        assert files[0] == files[1] != files[2]
    assert "45 to train on, 15 to validate" in done.stderr


def test_ctrl_c_saves_the_best_model_so_far(cli):
    arguments = ["train", "in.onnx", "out.onnx", "--data", "data", "--epochs", "100000", "--learning-rate", "5"]
    with subprocess.Popen([cli.path, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert any("epoch 20/" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        result, _ = process.communicate(timeout=60)
    assert process.returncode == -signal.SIGINT
    assert result.startswith("saved epoch ")
    assert names_unseen_pictures(cli, "out.onnx")


def test_bad_files_are_named(cli):
    Path("out.onnx").mkdir()
    assert cli.refusal("train", "in.onnx", "out.onnx", "--data", "data").endswith("Is a directory")
    Path("data/empty").mkdir()
    assert "the class 'empty' has no" in cli.refusal("train", "in.onnx", "out.tflite", "--data", "data")
    Path("data/empty").rmdir()
    Path("data/red/broken.png").write_bytes(b"")
    done = cli.call("train", "in.onnx", "out.tflite", "--data", "data")
    assert (done.returncode, Path("out.tflite").exists()) == (1, False)
    assert "data/red/broken.png: " in done.stderr.splitlines()[-1]


def test_pictures_of_two_sizes_need_one_size(cli):
    source = trainable.network(
        "(float[n,3,h,w] image) => (float[n,3,1,1] scores)",
        "a = Conv(image, w) scores = GlobalAveragePool(a)",
        w=(3, 3, 1, 1),
    )
    Path("in.onnx").write_bytes(source)
    Image.new("RGB", (9, 9), "red").save("data/red/large.png")
    assert "give one size for all images" in cli.call("train", "in.onnx", "out.onnx", "--data", "data").stderr
    train(cli, "--size", "6x6", "--learning-rate", "0.2", out="out.onnx")
    assert names_unseen_pictures(cli, "out.onnx")


@pytest.mark.parametrize(
    "arguments",
    [
        "--epochs 0",
        "--batch -1",
        "--learning-rate 0",
        "--momentum 1",
        "--validation 1.5",
        "--seed -1",
        "--optimizer lion",
        "--init-stddev 0.1",
        "--new-head --from-scratch",
        "--new-head --freeze first",
        "--plot curves.png",
    ],
)
def test_wrong_usage(cli, arguments):
    message = cli.refusal("train", "in.onnx", "out.onnx", "--data", "data", *arguments.split(), status=2)
    assert message.endswith("(see tercel train --help)")
