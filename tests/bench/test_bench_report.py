import pytest

from bench.contest import Contest, Result
from bench.engines import ENGINES
from bench.report import BEGIN, END, ratios, render, splice
from bench.suite import select


def contest(model, **results):
    return Contest(select([model])[0], 1, "onnxruntime", results)


def test_wrong_peer_is_left_out_of_the_ratio():
    results = {"tercel": Result(ms=2), "onnxruntime": Result(ms=6), "openvino": Result(ms=3)}
    held = contest("resnet50", **results, mnn=Result("changed top class", ms=1))
    assert ratios(held, lambda result: result.ms) == (3, 1.5)


def test_mean_is_geometric_and_counts_only_models_that_tercel_ran():
    contests = [
        contest("resnet50", tercel=Result(ms=1), onnxruntime=Result(ms=8)),
        contest("squeezenet", tercel=Result(ms=2), onnxruntime=Result(ms=1)),
        contest("shufflenet", tercel=Result("unsupported: Sum"), onnxruntime=Result(ms=1)),
    ]
    report = render(contests, dict.fromkeys(ENGINES, "1.0"))
    mean = next(line for line in report.splitlines() if "**Float, ONNX**" in line)
    assert "2 of 3 models" in mean
    assert mean.count("2.00x") == 2
    assert "- Tercel, onnx/shufflenet: unsupported: Sum" in report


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
