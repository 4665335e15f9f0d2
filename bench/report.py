"""The results as Markdown."""

import os
import platform
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean

from bench.contest import PERCENTILE, Contest, Result
from bench.converted import Conversion
from bench.engines import ENGINES, TERCEL
from bench.scaling import Scaling
from bench.suite import Group

BEGIN, END = "<!-- bench:begin -->", "<!-- bench:end -->"
FOLDER = re.compile(r"(?<![\w./])/(?:[^\s/]+/)+")  # Where a model was kept means nothing to the page's reader.
Figure = Callable[[Result], float | None]


def _run_time(result: Result) -> float | None:
    return result.ms


def _load_time(result: Result) -> float | None:
    return result.load_ms


def _memory(result: Result) -> float | None:
    return result.peak_mb


def _correct(contest: Contest, figure: Figure) -> dict[str, float]:
    return {name: value for name, result in contest.results.items() if not result.failure and (value := figure(result))}


def ratios(contest: Contest, figure: Figure) -> tuple[float | None, float | None]:
    """The home runtime's figure and the best peer's, each over Tercel's. Engines that failed don't count."""
    values = _correct(contest, figure)
    ours = values.pop(TERCEL, None)
    if ours is None or not values:
        return None, None
    return values[contest.home] / ours if contest.home in values else None, min(values.values()) / ours


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [header, *rows]
    widths = [max(4, *(len(row[column]) for row in cells)) for column in range(len(header))]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "\n".join(
        "| " + " | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) + " |" for row in cells
    )


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def _short(cause: str) -> str:
    return textwrap.shorten(FOLDER.sub("", cause), 160, placeholder=" …")


def _cell(result: Result | None, figure: Figure) -> str:
    if result is None:
        return "n/a"
    value = figure(result)
    if value is None:
        return "fails"
    return f"({_number(value)})" if result.failure else _number(value)


def _ratio_cells(contest: Contest, figure: Figure) -> list[str]:
    """A home runtime whose result is wrong still gets a ratio, in brackets."""
    home, best = ratios(contest, figure)
    ours, theirs = contest.results.get(TERCEL), contest.results.get(contest.home)
    if home is None and ours and theirs and not ours.failure and (own := figure(ours)) and (other := figure(theirs)):
        return [f"({_times(other / own)})", _times(best)]
    return [_times(home), _times(best)]


def _summary_row(title: str, contests: list[Contest], figure: Figure) -> list[str]:
    pairs = {contest.entry.name: ratios(contest, figure) for contest in contests}
    home, best = ({model: ratio for model, pair in pairs.items() if (ratio := pair[side])} for side in (0, 1))
    means = [
        f"{_times(geometric_mean(side.values()))} ({len(side)} of {len(pairs)})" if side else ""
        for side in (home, best)
    ]
    worst = min(best, key=best.__getitem__, default=None)
    return [title, *means, f"{_times(best[worst])}, {worst}" if worst else ""]


def _speed_table(contests: list[Contest], names: list[str]) -> str:
    rows = [
        [c.entry.name, *(_cell(c.results.get(name), _run_time) for name in names), *_ratio_cells(c, _run_time)]
        for c in contests
    ]
    return _table(["Model", *(ENGINES[name].title for name in names), "vs home", "vs best peer"], rows)


def _start_cells(contest: Contest, figure: Figure) -> list[str]:
    peers = {name: value for name, value in _correct(contest, figure).items() if name != TERCEL}
    best = min(peers, key=peers.__getitem__, default=None)
    rival = f"{ENGINES[best].title} {_number(peers[best])}" if best else ""
    return [_cell(contest.results.get(TERCEL), figure), rival, *_ratio_cells(contest, figure)]


def _start_table(contests: list[Contest]) -> str:
    header = [title for unit in ("ms", "MB") for title in (f"Tercel, {unit}", "Best peer", "vs home", "vs best")]
    rows = [[c.entry.name, *_start_cells(c, _load_time), *_start_cells(c, _memory)] for c in contests]
    return _table(["Model", *header], rows)


def _scaling_table(scalings: Sequence[Scaling]) -> str:
    rows = [
        [s.model, s.change, _times(s.size), _times(s.time) or "fails", _times(s.time and s.time / s.size)]
        for s in scalings
    ]
    return _table(["Model", "Input", "Size", "Time", "Time per unit of size"], rows)


def _conversion_parts(conversions: Sequence[Conversion]) -> list[str]:
    forms = list(dict.fromkeys(c.form for c in conversions))
    rows: dict[str, list[str]] = {}
    for c in conversions:
        distance = "fails" if c.failure else "no answer" if c.error is None else f"{c.error:.1e}"
        rows.setdefault(c.model, [c.model]).extend([_times(c.time), distance])
    times = [[c.time for c in conversions if c.form == form and c.time] for form in forms]
    means = [cell for column in times for cell in (_times(geometric_mean(column) if column else None), "")]
    header = ["Model", *(title for form in forms for title in (form, "From MNN"))]
    legend = (
        "Tercel's time on the converted file over its time on the original, and its largest difference from MNN on "
        "that file as a share of the largest output. The generated classifiers are converted without their softmax."
    )
    troubles = [
        f"- {'Tercel' if c.failure else 'MNN'}, {c.model}, {c.form}: {_short(cause)}"
        for c in conversions
        if (cause := c.failure or c.obstacle)
    ]
    table = _table(header, [*rows.values(), ["Geometric mean", *means]])
    return [textwrap.fill(legend, 120), table, *(["\n".join(troubles)] if troubles else [])]


def _agreement_table(contests: list[Contest], everything: list[Contest], names: list[str]) -> str:
    rows = []
    for contest in contests:
        cells = [(result.distance or "fails") if (result := contest.results.get(name)) else "n/a" for name in names]
        errors = [c.logit_error for c in everything if c.entry == contest.entry and c.logit_error is not None]
        rows.append([contest.entry.name, *cells, f"{max(errors):.1e}" if errors else ""])
    return _table(["Model", *(ENGINES[name].title for name in names), "Tercel before softmax"], rows)


def _failures(contests: list[Contest]) -> list[str]:
    """One line for each engine and cause."""
    models: dict[tuple[str, str], dict[str, None]] = {}
    for contest in contests:
        for name, result in contest.results.items():
            if result.failure:
                models.setdefault((ENGINES[name].title, _short(result.failure)), {})[contest.entry.name] = None
    return sorted(f"- {engine}, {', '.join(names)}: {cause}" for (engine, cause), names in models.items())


def _cpu() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.split(":", 1)[1].strip() for line in lines if line.startswith("model name")), platform.machine())
    return f"{name}, {len(os.sched_getaffinity(0))} cores"


def threads_title(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"


def render(
    contests: list[Contest],
    versions: dict[str, str | None],
    scalings: Sequence[Scaling] = (),
    conversions: Sequence[Conversion] = (),
    *,
    startup: bool = True,
    notes: Sequence[str] = (),
) -> str:
    """The notes are paragraphs that follow the summary."""
    names = [name for name in ENGINES if any(name in contest.results for contest in contests)]
    counts = sorted({contest.threads for contest in contests})
    by_threads = {count: [contest for contest in contests if contest.threads == count] for count in counts}
    first = by_threads[counts[0]]
    engines = ", ".join(f"{ENGINES[name].title} {versions[name]}" for name in names)
    introduction = (
        f"{_cpu()}. {engines}. Times are the {PERCENTILE}th percentile of interleaved rounds. A ratio is the other "
        "engine's figure over Tercel's, so above 1 Tercel is ahead. n/a: the engine doesn't read the format. "
        "A figure in brackets belongs to a wrong result, and is outside the means."
    )
    summary = [_summary_row(f"Speed, {threads_title(count)}", held, _run_time) for count, held in by_threads.items()]
    if native := [contest for contest in contests if contest.entry.group is Group.MNN]:
        summary += [
            _summary_row(f"MNN files, {threads_title(count)}", [c for c in native if c.threads == count], _run_time)
            for count in counts
        ]
    if startup:
        summary += [
            _summary_row("Time to first result", first, _load_time),
            _summary_row("Peak memory", first, _memory),
        ]
    header = ["Geometric mean (models counted)", "vs home", "vs best peer", "Worst vs best peer"]
    parts = [textwrap.fill(introduction, 120), _table(header, summary), *notes]
    for count, held in by_threads.items():
        parts += [f"### Milliseconds a run, {threads_title(count)}", _speed_table(held, names)]
    if startup:
        parts += [f"### Time to first result and peak memory, {threads_title(counts[0])}", _start_table(first)]
    if scalings:
        parts += ["### Larger inputs, Tercel on 1 thread", _scaling_table(scalings)]
    if conversions:
        parts += ["### After MNN's converter, Tercel on 1 thread", *_conversion_parts(conversions)]
    legend = (
        "The reference is TensorFlow Lite's reference kernels for integer TFLite models, and otherwise the home "
        "runtime. A plain number is the largest error as a share of the largest output; ± counts integer steps."
    )
    parts += ["### Distance from the reference", textwrap.fill(legend, 120), _agreement_table(first, contests, names)]
    if failures := _failures(contests):
        parts += ["### Failures, left out of the ratios", "\n".join(failures)]
    return "\n\n".join(parts) + "\n"


def splice(page: str, report: str) -> str:
    """The page with the report between its markers."""
    before, _, rest = page.partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise ValueError(f"the page needs {BEGIN} and then {END}")
    return f"{before}{BEGIN}\n\n{report}\n{END}{after}"
