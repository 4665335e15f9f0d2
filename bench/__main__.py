"""Times Tercel against other CPU inference engines, checks their answers, and prints Markdown tables.

The exit status is 1 if Tercel fails on any model, isn't exact on an integer TFLite model, strays from the home
runtime before a softmax, or strays from MNN on a converted model.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from bench.chart import draw
from bench.checking import LOGIT_TOLERANCE
from bench.contest import Contest, hold_contests
from bench.converted import Conversion, is_converted, measure_conversions
from bench.engines import ENGINES, HOME, TERCEL, version
from bench.report import render, splice
from bench.scaling import Scaling, measure_scaling
from bench.suite import DownloadError, open_case, select
from bench.worker import WorkerError

PAGE = Path("docs/performance.md")
CHART = PAGE.with_suffix(".svg")


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", default=[], metavar="WORD", help="models whose name or group, such as float, holds one")
    add("--engines", nargs="+", choices=list(ENGINES), help="default: all installed; the home runtime always runs")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="default: 1 2")
    add("--seconds", type=float, default=0.6, help="of timing for each model, engine and thread count; default: 0.6")
    add("--no-startup", action="store_true", help="leave out the load time and peak memory")
    add("--no-scaling", action="store_true", help="leave out the larger batches and images")
    add("--converted", action="store_true", help="also run the float models after MNN's converter, in three forms")
    add("--models", type=Path, default=Path("../shared/models"), metavar="DIR", help="a folder of recorded cases")
    add(
        "--cache",
        type=Path,
        default=Path("build/bench-cache"),
        metavar="DIR",
        help="for the models that it makes or fetches",
    )
    add("--write", action="store_true", help=f"also replace the tables in {PAGE}, and {CHART}")
    arguments = parser.parse_args()
    if min(arguments.threads) < 1 or not 0 < arguments.seconds < float("inf"):
        parser.error("--threads and --seconds must be positive")
    return arguments


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _installed(wanted: list[str] | None, versions: dict[str, str | None]) -> list[str]:
    for name in dict.fromkeys([*(wanted or ENGINES), *HOME.values()]):
        if versions[name] is None:
            remedy = "build it and set PYTHONPATH=build/python" if name == TERCEL else "see bench/requirements.txt"
            if wanted or name in HOME.values():
                raise RuntimeError(f"{name} is not installed: {remedy}")
            _say(f"leaving out {name}, which is not installed: {remedy}")
    return [name for name in wanted or ENGINES if versions[name]]


def tercel_faults(
    contests: list[Contest], scalings: list[Scaling], conversions: Sequence[Conversion] = ()
) -> list[str]:
    faults = [f"{scaling.model}, {scaling.change}: {scaling.failure}" for scaling in scalings if scaling.failure]
    faults += [f"{c.model}, converted {c.form}: {c.failure}" for c in conversions if c.failure]
    for contest in contests:
        place, result = f"{contest.entry.name}, --threads {contest.threads}", contest.results.get(TERCEL)
        if result and result.failure:
            faults.append(f"{place}: {result.failure}")
        if contest.logit_error is not None and not contest.logit_error <= LOGIT_TOLERANCE:
            faults.append(f"{place}: off by {contest.logit_error:.1e} before the softmax, allowed {LOGIT_TOLERANCE}")
    return faults


def _run(arguments: argparse.Namespace) -> int:
    entries = select(arguments.only)
    if not arguments.models.is_dir():
        _say(f"no folder of recorded cases at {arguments.models}: running only the generated and downloaded models")
        entries = [entry for entry in entries if entry.generated or entry.hub]
    if arguments.write:
        splice(PAGE.read_text(encoding="utf-8"), "")  # A page without markers fails now, not after the run.
    versions = {name: version(name) for name in ENGINES}
    names = _installed(arguments.engines, versions)

    contests: list[Contest] = []
    scalings: list[Scaling] = []
    conversions: list[Conversion] = []
    notes = []
    cache, thread_counts = arguments.cache.resolve(), sorted(set(arguments.threads))
    for number, entry in enumerate(entries, 1):
        _say(f"[{number}/{len(entries)}] {entry.name}")
        try:
            case = open_case(entry, arguments.models, cache)
        except DownloadError as error:
            _say(f"leaving out {entry.name}: {error}")
            notes.append(f"Left out: {entry.name}, which could not be downloaded.")
            continue
        contests += hold_contests(case, names, thread_counts, arguments.seconds, cache)
        if TERCEL in names and not arguments.no_scaling:
            scalings += measure_scaling(case, arguments.seconds)
        if TERCEL in names and arguments.converted and is_converted(entry):
            conversions += measure_conversions(case, arguments.seconds, cache)
    if not contests:
        raise RuntimeError("no model is left to run")

    if arguments.write:
        notes.append(f"![Tercel's speed over the fastest correct peer's, for each model]({CHART.name})")
    report = render(contests, versions, scalings, conversions, startup=not arguments.no_startup, notes=notes)
    print(report, end="")
    if arguments.write:
        CHART.write_text(draw(contests), encoding="utf-8")
        PAGE.write_text(splice(PAGE.read_text(encoding="utf-8"), report), encoding="utf-8")
    faults = tercel_faults(contests, scalings, conversions)
    for fault in faults:
        _say(f"error: Tercel on {fault}")
    return 1 if faults else 0


def main() -> int:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's pool would spin in each new process while the engine loads.
    try:
        return _run(_parse_arguments())
    except (OSError, RuntimeError, ValueError, WorkerError) as error:
        _say(f"error: {error}")
        return 1


if __name__ == "__main__":
    sys.exit(main())
