from xml.etree import ElementTree

import pytest

from bench.__main__ import tercel_faults
from bench.chart import COLOURS, draw
from bench.contest import Contest, Result
from bench.converted import Conversion, is_converted
from bench.engines import ENGINES
from bench.report import BEGIN, END, ratios, render, splice
from bench.scaling import Scaling
from bench.suite import select


def contest(model, **results):
    return Contest(select([model])[0], 1, "onnxruntime", results)


def row(report, title):
    line = next(line for line in report.splitlines() if line.startswith(f"| {title}"))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_wrong_peer_is_left_out_of_the_ratio():
    results = {"tercel": Result(ms=2), "onnxruntime": Result(ms=6), "openvino": Result(ms=3)}
    held = contest("resnet50", **results, mnn=Result("changed top class", ms=1))
    assert ratios(held, lambda result: result.ms) == (3, 1.5)


def test_mean_is_geometric_and_counts_only_models_that_tercel_ran():
    contests = [
        contest("resnet50", tercel=Result(ms=1), onnxruntime=Result(ms=8)),
        contest("squeezenet", tercel=Result(ms=2), onnxruntime=Result(ms=1)),
        contest("shufflenet", tercel=Result("/my/models/a.onnx: no Sum in src/ops/x"), onnxruntime=Result(ms=1)),
    ]
    report = render(contests, dict.fromkeys(ENGINES, "1.0"))
    assert row(report, "Speed, 1 thread") == ["2.00x (2 of 3)", "2.00x (2 of 3)", "0.50x, onnx/squeezenet"]
    assert "- Tercel, onnx/shufflenet: a.onnx: no Sum in src/ops/x" in report


def test_wrong_home_runtime_has_a_ratio_in_brackets_outside_the_means():
    wrong = Result("changed top class", ms=9)
    contests = [
        contest("resnet-int8", tercel=Result(ms=1), onnxruntime=wrong),
        contest("kws", tercel=Result(ms=1), onnxruntime=wrong, openvino=Result(ms=8)),
        contest("silero", tercel=Result(ms=1), onnxruntime=Result(ms=2)),
    ]
    report = render(contests, dict.fromkeys(ENGINES, "1.0"))
    assert row(report, "tflite/mlperf-tiny-resnet-int8")[-2:] == ["(9.00x)", ""]
    assert row(report, "Speed, 1 thread") == ["2.00x (1 of 3)", "4.00x (2 of 3)", "2.00x, onnx/silero-vad"]


def test_start_and_memory_each_have_their_own_best_peer():
    figures = {"tercel": (10, 4), "onnxruntime": (50, 6), "mnn": (5, 8)}
    held = contest("gtcrn", **{name: Result(load_ms=ms, peak_mb=mb) for name, (ms, mb) in figures.items()})
    report = render([held], dict.fromkeys(ENGINES, "1.0"))
    assert row(report, "Time to first result")[:2] == ["5.00x (1 of 1)", "0.50x (1 of 1)"]
    assert row(report, "Peak memory")[:2] == ["1.50x (1 of 1)", "1.50x (1 of 1)"]
    assert "MNN 5.00" in report
    assert "ONNX Runtime 6.00" in report


def test_scaling_is_also_given_per_unit_of_size():
    report = render(
        [contest("gtcrn")], {}, [Scaling("image", "larger", 12, 9), Scaling("text", "batch", 10, None, "no")]
    )
    assert row(report, "image") == ["larger", "12.00x", "9.00x", "0.75x"]
    assert row(report, "text") == ["batch", "10.00x", "fails", ""]


def test_a_converted_file_counts_against_tercel_only_if_mnn_ran_it():
    conversions = [
        Conversion("face", "plain", 2, 1e-6),
        Conversion("face", "--fp16", obstacle="crashed"),
        Conversion("pose", "plain", 0.5, 2e-5),
        Conversion("pose", "--fp16", failure="no Svd"),
    ]
    report = render([contest("gtcrn")], {}, [], conversions)
    assert row(report, "face") == ["2.00x", "1.0e-06", "", "no answer"]
    assert row(report, "pose") == ["0.50x", "2.0e-05", "", "fails"]
    assert row(report, "Geometric mean |") == ["1.00x", "", "", ""]
    assert "- MNN, face, --fp16: crashed" in report
    assert tercel_faults([], [], conversions) == ["pose, converted --fp16: no Svd"]


def test_the_float_models_and_the_encoder_are_converted():
    assert [entry for entry in select([]) if is_converted(entry)] == select(["float", "minilm"])


def test_mnn_files_also_have_a_mean_of_their_own():
    native = Contest(select(["hyperlpr"])[0], 1, "mnn", {"tercel": Result(ms=1), "mnn": Result(ms=3)})
    report = render([contest("kws", tercel=Result(ms=1), onnxruntime=Result(ms=9)), native], dict.fromkeys(ENGINES))
    assert row(report, "MNN files, 1 thread")[0] == "3.00x (1 of 1)"


def test_every_failure_of_tercel_is_a_fault_and_none_of_a_peer():
    contests = [contest("kws", tercel=Result("not exact")), contest("vww", tercel=Result(ms=1), mnn=Result("crashed"))]
    assert tercel_faults(contests, [Scaling("text", "batch 10", 10, None, "refused")]) == [
        "text, batch 10: refused",
        "tflite/mlperf-tiny-kws-int8, --threads 1: not exact",
    ]


def test_chart_bars_leave_the_1x_line_in_proportion_to_the_logarithm():
    peers = {"resnet50": Result(ms=4), "kws": Result(ms=0.5), "vww": Result("changed top class", ms=9)}
    chart = ElementTree.fromstring(draw([contest(name, tercel=Result(ms=1), mnn=peer) for name, peer in peers.items()]))
    _key, ahead, behind = ((float(x.get("x")), float(x.get("width"))) for x in chart if x.get("fill") == COLOURS[0])
    assert sum(behind) == pytest.approx(ahead[0], abs=0.2)
    assert ahead[1] == pytest.approx(2 * behind[1], abs=0.2)
    assert {"1x", "4.00", "0.50", "no correct peer", "tflite/mlperf-tiny-vww-int8"} <= {x.text for x in chart}


def test_splice_replaces_only_the_marked_part():
    assert splice(f"top\n{BEGIN}\nold\n{END}\nend\n", "new\n") == f"top\n{BEGIN}\n\nnew\n\n{END}\nend\n"


@pytest.mark.parametrize("page", ["", BEGIN, END, END + BEGIN])
def test_splice_refuses_a_page_without_its_markers(page):
    with pytest.raises(ValueError, match="bench:begin"):
        splice(page, "new")


def test_selection_by_group_and_name():
    assert len(select(["float"])) == 11
    assert [entry.name for entry in select(["YuNet"])] == ["onnx/yunet-dynamic", "onnx/yunet-qdq-int8"]
    with pytest.raises(ValueError, match="'yunot'"):
        select(["float", "yunot"])
