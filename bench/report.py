"""The results as Markdown."""

import os
import platform
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean

from bench.contest import PERCENTILE, Contest, Result
from bench.engines import ENGINES, TERCEL
from bench.suite import Group

BEGIN, END = "<!-- bench:begin -->", "<!-- bench:end -->"
Figure = Callable[[Result], float | None]
MEANS = {
    "Float": (Group.FLOAT_ONNX, Group.FLOAT_TFLITE),
    **{group.value: (group,) for group in Group},
}


def ratios(contest: Contest, figure: Figure) -> tuple[float | None, float | None]:
    """The home runtime's figure and the best peer's, each over Tercel's. Engines that failed don't count."""
    values = {
        name: value for name, result in contest.results.items() if not result.failure and (value := figure(result))
    }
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


def _cell(result: Result | None, figure: Figure) -> str:
    if result is None:
        return "n/a"
    value = figure(result)
    if value is None:
        return "fails"
    text = f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"
    return f"({text})" if result.failure else text


def _mean_rows(contests: list[Contest], figure: Figure, blanks: int) -> Iterable[list[str]]:
    for title, groups in MEANS.items():
        pairs = [ratios(contest, figure) for contest in contests if contest.entry.group in groups]
        home, best = ([ratio for pair in pairs if (ratio := pair[side])] for side in (0, 1))
        if best:
            means = [_times(geometric_mean(values) if values else None) for values in (home, best)]
            yield [f"**{title}**: geometric mean, {len(best)} of {len(pairs)} models", *[""] * blanks, *means]


def _figure_table(contests: list[Contest], names: list[str], figure: Figure) -> str:
    rows = [
        [c.entry.name, *(_cell(c.results.get(name), figure) for name in names), *map(_times, ratios(c, figure))]
        for c in contests
    ]
    header = ["Model", *(ENGINES[name].title for name in names), "vs home", "vs best peer"]
    return _table(header, [*rows, *_mean_rows(contests, figure, len(names))])


def _agreement_table(contests: list[Contest], everything: list[Contest], names: list[str]) -> str:
    rows = []
    for contest in contests:
        cells = [(result.distance or "fails") if (result := contest.results.get(name)) else "n/a" for name in names]
        errors = [c.logit_error for c in everything if c.entry == contest.entry and c.logit_error is not None]
        rows.append([contest.entry.name, *cells, f"{max(errors):.1e}" if errors else ""])
    return _table(["Model", *(ENGINES[name].title for name in names), "Tercel before softmax"], rows)


def _failures(contests: list[Contest]) -> list[str]:
    lines = (
        f"- {ENGINES[name].title}, {contest.entry.name}: {textwrap.shorten(result.failure, 160, placeholder=' …')}"
        for contest in contests
        for name, result in contest.results.items()
        if result.failure
    )
    return sorted(set(lines))


def _cpu() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.split(":", 1)[1].strip() for line in lines if line.startswith("model name")), platform.machine())
    return f"{name}, {len(os.sched_getaffinity(0))} cores"


def _threads(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"


def render(contests: list[Contest], versions: dict[str, str | None], *, startup: bool = True) -> str:
    names = [name for name in ENGINES if any(name in contest.results for contest in contests)]
    counts = sorted({contest.threads for contest in contests})
    by_threads = {count: [contest for contest in contests if contest.threads == count] for count in counts}
    first = by_threads[counts[0]]
    engines = ", ".join(f"{ENGINES[name].title} {versions[name]}" for name in names)
    introduction = (
        f"{_cpu()}. {engines}. Times are the {PERCENTILE}th percentile of interleaved rounds. A ratio is the other "
        "engine's figure over Tercel's, so above 1 Tercel is ahead. n/a: the engine doesn't read the format. "
        "In brackets: it ran, but its result is wrong."
    )
    parts = [textwrap.fill(introduction, 120)]
    for count, held in by_threads.items():
        parts += [f"### Milliseconds a run, {_threads(count)}", _figure_table(held, names, lambda r: r.ms)]
    if startup:
        parts += [f"### Milliseconds from file to first result, {_threads(counts[0])}"]
        parts += [_figure_table(first, names, lambda r: r.load_ms)]
        parts += [f"### Peak memory in MB above Python with NumPy, {_threads(counts[0])}"]
        parts += [_figure_table(first, names, lambda r: r.peak_mb)]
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
