"""Tercel's speed over the fastest correct peer's, as an SVG bar chart."""

import math
from html import escape

from bench.contest import Contest
from bench.engines import TERCEL
from bench.report import ratios, threads_title

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 800, 320, 750, 66, 30
BAR, GAP = 11, 7
COLOURS = ("#0b62b0", "#e8902a", "#3a9d6e", "#9a5fb5")
INK, GRID = "#24292f", "#d8dee4"


def _text(x: float, y: float, words: str, anchor: str = "start", size: int = 12) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}">{escape(words)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def draw(contests: list[Contest]) -> str:
    """Bars start at 1x on a logarithmic axis, so that twice as fast and half as fast are equally long."""
    speeds = {(c.entry.name, c.threads): ratios(c, lambda result: result.ms)[1] for c in contests}
    models, counts = list(dict.fromkeys(model for model, _ in speeds)), sorted({count for _, count in speeds})
    failed = {(c.entry.name, c.threads) for c in contests if TERCEL in c.results and c.results[TERCEL].failure}
    octaves = [math.log2(speed) for speed in speeds.values() if speed]
    low, high = math.floor(min([-1, *octaves])), math.ceil(max([1, *octaves]))
    row = BAR * len(counts) + GAP
    plot = row * len(models)
    height = TOP + plot + BOTTOM

    def place(speed: float) -> float:
        return LEFT + (math.log2(speed) - low) / (high - low) * (RIGHT - LEFT)

    title = "Tercel's speed over the fastest correct peer's"
    # The chart brings its own background, as it can't know the page's.
    parts = [f"<title>{title}</title>", _box(0, 0, WIDTH, height, "#fff"), _text(16, 28, title, size=16)]
    for tick in (2.0**octave for octave in range(low, high + 1)):
        parts += [
            _box(place(tick) - 0.5, TOP, 1, plot, GRID),
            _text(place(tick), TOP + plot + 18, f"{tick:g}x", "middle"),
        ]
    parts += [_text(LEFT - 44, TOP + (index + 0.5) * row + 4, model, "end") for index, model in enumerate(models)]
    one = place(1)
    for series, count in enumerate(counts):
        colour, key = COLOURS[series % len(COLOURS)], 16 + 100 * series
        parts += [_box(key, 42, BAR, BAR, colour), _text(key + BAR + 5, 52, threads_title(count))]
        for index, model in enumerate(models):
            y, speed = TOP + index * row + GAP / 2 + series * BAR, speeds.get((model, count))
            if speed is None:
                parts.append(
                    _text(one + 4, y + 9, "Tercel fails" if (model, count) in failed else "no correct peer", size=10)
                )
                continue
            end = place(speed)
            label, anchor = (end + 4, "start") if speed >= 1 else (end - 4, "end")
            parts.append(_box(min(one, end), y, abs(end - one), BAR - 1, colour))
            parts.append(_text(label, y + 9, f"{speed:.2f}", anchor, 10))
    parts.append(_box(one - 0.75, TOP, 1.5, plot, INK))
    frame = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])
