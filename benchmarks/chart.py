"""Draws what peers.py has printed: python benchmarks/chart.py < peers.json > docs/peers.svg"""

import json
import sys
from collections.abc import Iterator
from html import escape

_PANELS = {
    "cpu_us": "CPU a report, saturated (µs)",
    "p99_ms": "Report to command at 500 a second, p99 (ms)",
    "memory_mb": "Memory (MB)",
    "restart_s": "Restart to first command (s)",
}
_BARS = {
    "cuelight": ("cuelight, storing everything", "#0f766e"),
    "Home Assistant": ("Home Assistant with its recorder", "#64748b"),
    "Node-RED, one function": ("Node-RED, one function, storing nothing", "#b6bfcc"),
}
_WIDTH, _LEFT, _LONGEST, _ROW, _PANEL = 760, 290, 400, 24, 116


def _panel(results: dict[str, dict[str, list[float]]], key: str, top: int) -> Iterator[str]:
    yield f'<text x="16" y="{top}" font-weight="bold">{escape(_PANELS[key])}</text>'
    medians = {name: results[name][key][1] for name in _BARS}
    for row, (name, (label, colour)) in enumerate(_BARS.items(), 1):
        y, length = top + row * _ROW, round(_LONGEST * medians[name] / max(medians.values()))
        figure = f"{medians[name]:,.{0 if medians[name] >= 50 else 1}f}"
        yield f'<text x="{_LEFT - 8}" y="{y}" text-anchor="end">{escape(label)}</text>'
        yield f'<rect x="{_LEFT}" y="{y - 13}" width="{length}" height="17" fill="{colour}"/>'
        yield f'<text x="{_LEFT + length + 6}" y="{y}">{figure}</text>'


def main() -> None:
    results, height = json.load(sys.stdin), len(_PANELS) * _PANEL + 12
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}"')
    print('font-family="sans-serif" font-size="13" fill="#111827">')
    print('<rect width="100%" height="100%" fill="white"/>')
    for index, key in enumerate(_PANELS):
        print(*_panel(results, key, 28 + index * _PANEL), sep="\n")
    print("</svg>")


if __name__ == "__main__":
    main()
