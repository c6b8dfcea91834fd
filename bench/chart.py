#!/usr/bin/env python3
"""Draws the steady-state table that yardstick/compare.py prints, from standard input, as SVG."""

import html
import sys

LEFT, ROW, UNIT = 130, 22, 90
STYLE = "text{font:13px sans-serif;fill:#222}rect{fill:#3572a5}line{stroke:#c33}"


def ratios(report: str) -> list[tuple[str, float]]:
    """Each kernel's row and the mean, with the peer's time divided by Heddle's."""
    _title, _heading, *lines = report[report.index("Steady state") :].splitlines()
    rows = (line.split() for line in lines if line.strip())
    return [(row[0], float(row[-1])) for row in rows if not row[0].startswith("launch")]


def chart(rows: list[tuple[str, float]]) -> str:
    width = round(LEFT + UNIT * max(ratio for _, ratio in rows)) + 60
    bottom = ROW * (len(rows) + 1) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + ROW}">',
        f'<style>{STYLE}</style><path d="M0 0H{width}V{bottom + ROW}H0z" fill="#fff"/>',
        f'<text x="{LEFT}" y="18">Times as fast as the fastest peer</text>',
    ]
    for index, (name, ratio) in enumerate(rows, 1):
        top, length = ROW * index + 6, round(UNIT * ratio)
        parts += [
            f'<text x="{LEFT - 8}" y="{top + 13}" text-anchor="end">{html.escape(name)}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{length}" height="{ROW - 5}"/>',
            f'<text x="{LEFT + length + 6}" y="{top + 13}">{ratio:.1f}</text>',
        ]
    parts += [
        f'<line x1="{LEFT + UNIT}" x2="{LEFT + UNIT}" y1="{ROW + 2}" y2="{bottom}"/>',
        f'<text x="{LEFT + UNIT}" y="{bottom + 14}" text-anchor="middle">peer</text></svg>',
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    print(chart(ratios(sys.stdin.read())))
