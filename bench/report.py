#!/usr/bin/env python3
"""Turn the rows that the suite measured into Markdown tables, and a chart of the speed-ups."""

from __future__ import annotations

import argparse
import csv
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from xml.sax.saxutils import escape

MIB = 2**20


@dataclass(frozen=True)
class Phase:
    column: str
    title: str


ANALYZE = Phase("analyze_ms", "Analyze")
REFACTOR = Phase("refactor_ms", "Refactor")
SOLVE = Phase("solve_ms", "Solve")
SOLVE_MANY = Phase("solve32_ms", "Solve, 32 columns")
PHASES = (ANALYZE, REFACTOR, SOLVE, SOLVE_MANY)


@dataclass(frozen=True)
class Comparison:
    """One problem's two rows."""

    problem: str
    ours: dict[str, str]
    theirs: dict[str, str]

    def both_right(self) -> bool:
        return self.ours["verdict"] == self.theirs["verdict"] == "ok"

    def speed_up(self, phase: Phase) -> float:
        return float(self.theirs[phase.column]) / float(self.ours[phase.column])

    def memory_ratio(self) -> float:
        return int(self.ours["held_bytes"]) / int(self.theirs["held_bytes"])


def read_comparisons(paths: Sequence[Path]) -> list[Comparison]:
    """The problems that both solvers ran. A later row replaces an earlier one."""
    rows: dict[str, dict[str, dict[str, str]]] = {"caracal": {}, "cudss": {}}
    for path in paths:
        with path.open(newline="") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                rows[row["solver"]][row["problem"]] = row
    return [
        Comparison(problem, ours, rows["cudss"][problem])
        for problem, ours in rows["caracal"].items()
        if problem in rows["cudss"]
    ]


def mean_speed_up(comparisons: Sequence[Comparison], phase: Phase) -> float:
    return geometric_mean(c.speed_up(phase) for c in comparisons)


def conditions(comparisons: Sequence[Comparison]) -> str:
    devices = sorted({row["device"] for c in comparisons for row in (c.ours, c.theirs)})
    versions = sorted({c.theirs["version"] for c in comparisons})
    return f"cuDSS {' and '.join(versions)} on {' and '.join(devices)}"


# ---- Tables ----


def figure(value: float) -> str:
    """Three significant digits, and every digit before the point."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:,.{decimals}f}"


def markdown(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(heading) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, rule, *rows])


def ratio_table(comparisons: Sequence[Comparison]) -> str:
    heading = ["Problem", *(f"{phase.title}, ms" for phase in PHASES), "Device MiB", "Error"]
    rows = []
    for c in comparisons:
        row = [c.problem]
        for phase in PHASES:
            ours, theirs = (figure(float(side[phase.column])) for side in (c.ours, c.theirs))
            row.append(f"{ours} / {theirs} (**{c.speed_up(phase):.2f}x**)")
        held, peer_held = (int(side["held_bytes"]) / MIB for side in (c.ours, c.theirs))
        row.append(f"{held:,.0f} / {peer_held:,.0f} ({c.memory_ratio():.2f})")
        row.append(f"{c.ours['backward_error']} / {c.theirs['backward_error']}")
        rows.append(row)
    means = [f"**{mean_speed_up(comparisons, phase):.2f}x**" for phase in PHASES]
    memory = geometric_mean(c.memory_ratio() for c in comparisons)
    return markdown(heading, [*rows, ["Geometric mean", *means, f"{memory:.2f}", ""]])


def entries_table(comparisons: Sequence[Comparison]) -> str:
    """Against cuDSS's fewest entries among the settings that gave a right answer."""
    pairs = [(int(c.ours["lu_entries"]), int(c.theirs["fewest_entries"])) for c in comparisons]
    rows = [
        [c.problem, f"{ours:,}", f"{theirs:,}", f"{ours / theirs:.2f}"]
        for c, (ours, theirs) in zip(comparisons, pairs, strict=True)
    ]
    mean = geometric_mean(ours / theirs for ours, theirs in pairs)
    heading = ["Problem", "Caracal", "cuDSS", "Ratio"]
    return markdown(heading, [*rows, ["Geometric mean", "", "", f"{mean:.2f}"]])


def limit_table(comparisons: Sequence[Comparison], tflops: float, gigabytes: float) -> str:
    heading = ["Problem", "n", "GFLOP", "Refactor limit, ms", "Reached"]
    heading += ["Factors, MB", "Solve limit, ms", "Reached", "Memory predicted"]
    rows = []
    for c in comparisons:
        # A complex multiply-add is four real ones.
        value_bytes, real_flops = (16, 4) if c.ours["type"] == "complex" else (8, 1)
        flops = real_flops * float(c.ours["lu_flops"])
        factor_bytes = value_bytes * int(c.ours["lu_entries"])
        row = [c.problem, f"{int(c.ours['n']):,}"]
        for phase, amount, limit_ms in (
            (REFACTOR, flops / 1e9, flops / (tflops * 1e9)),
            (SOLVE, factor_bytes / 1e6, factor_bytes / (gigabytes * 1e6)),
        ):
            reached = limit_ms / float(c.ours[phase.column])
            row += [figure(amount), figure(limit_ms), f"{reached:.1%}"]
        row.append(f"{int(c.ours['predicted_device_bytes']) / int(c.ours['held_bytes']):.1%}")
        rows.append(row)
    return markdown(heading, rows)


# ---- The chart: a panel of bars for each phase, a row for each problem ----

LABEL_WIDTH = 140
PANEL_WIDTH = 190
VALUE_WIDTH = 55  # the end of a panel, kept free for the longest bar's figure
ROW_HEIGHT = 22
BAR_HEIGHT = 14
TOP = 88
INK, FAINT, FASTER, SLOWER, MEAN = "#1f2328", "#656d76", "#d9904a", "#afb8c1", "#9a4f12"


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(content)}</text>'


def row_top(row: int, problems: int) -> float:
    """The means stand a little apart, below the problems."""
    return TOP + ROW_HEIGHT * (row + (0.4 if row >= problems else 0))


def panel(comparisons: Sequence[Comparison], phase: Phase, left: float) -> list[str]:
    count = len(comparisons)
    values = [c.speed_up(phase) for c in comparisons] + [mean_speed_up(comparisons, phase)]
    scale = (PANEL_WIDTH - VALUE_WIDTH) / max(1, *values)
    parts = [text(left, TOP - 12, phase.title, 'font-weight="bold"')]
    for row, value in enumerate(values):
        top = row_top(row, count)
        colour = MEAN if row == count else FASTER if value >= 1 else SLOWER
        weight = 'font-weight="bold"' if row == count else ""
        parts.append(
            f'<rect x="{left}" y="{top:.1f}" width="{value * scale:.1f}" '
            f'height="{BAR_HEIGHT}" fill="{colour}"/>'
        )
        parts.append(text(left + max(1, value) * scale + 5, top + 11, f"{value:.1f}x", weight))
    bottom = row_top(count + 1, count)
    parts.append(
        f'<path d="M{left + scale:.1f} {TOP - 4}V{bottom - 4:.1f}" stroke="{INK}" '
        'stroke-dasharray="2 2"/>'
    )
    return parts


def chart(comparisons: Sequence[Comparison]) -> str:
    count = len(comparisons)
    width = LABEL_WIDTH + len(PHASES) * PANEL_WIDTH
    height = round(row_top(count + 1, count)) + 12
    subtitle = (
        f"{conditions(comparisons)}. The dashed line is its speed; each panel has its own scale."
    )
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="12" fill="{INK}">',
        f'<rect width="{width}" height="{height}" rx="6" fill="white"/>',
        text(16, 28, "Caracal's speed-up over cuDSS", 'font-size="16" font-weight="bold"'),
        text(16, 47, subtitle, f'fill="{FAINT}"'),
    ]
    for row, label in enumerate([*(c.problem for c in comparisons), "Geometric mean"]):
        style = 'text-anchor="end"' + (' font-weight="bold"' if row == count else "")
        parts.append(text(LABEL_WIDTH - 10, row_top(row, count) + 11, label, style))
    for index, phase in enumerate(PHASES):
        parts += panel(comparisons, phase, LABEL_WIDTH + index * PANEL_WIDTH)
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsv", type=Path, nargs="+", help="written by the suite's --out")
    parser.add_argument("--svg", type=Path, help="draw the chart into this file")
    parser.add_argument("--tflops", type=float, default=56, help="DGEMM's rate (56, an H100's)")
    parser.add_argument("--gbps", type=float, default=2994, help="bandwidth (2994, an H100's)")
    arguments = parser.parse_args()

    measured = read_comparisons(arguments.tsv)
    counted = [c for c in measured if c.both_right()]
    if not counted:
        sys.exit("report.py: there is no problem that both solvers got right")
    print(f"Caracal / {conditions(counted)}. Memory is what each holds after a solve.\n")
    print(ratio_table(counted))
    for c in measured:
        if not c.both_right():
            verdicts = f"Caracal {c.ours['verdict']}, cuDSS {c.theirs['verdict']}"
            print(f"\nNot counted: {c.problem} ({verdicts}).")
    print(
        f"\nThe limits are the flops at {arguments.tflops:g} TFLOP/s, "
        f"and one read of the factors at {arguments.gbps:g} GB/s.\n"
    )
    print(limit_table(counted, arguments.tflops, arguments.gbps))
    if all("fewest_entries" in c.theirs for c in counted):
        print(f"\nThe entries of the factors:\n\n{entries_table(counted)}")
    if arguments.svg:
        arguments.svg.write_text(chart(counted))


if __name__ == "__main__":
    main()
