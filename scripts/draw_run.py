"""Draws the README's picture from two parts of the quickstart's output.

cargo run -q --example quickstart 2>&1 | python3 scripts/draw_run.py >docs/quickstart.svg
"""

import sys
from collections.abc import Iterable, Iterator
from html import escape

PARTS = ("== Bake an image", "== Change a label and the machine type")
PROMPT = "$ cargo run --example quickstart"
COLOURS = {"$": "#7ee787", "==": "#79c0ff", "~": "#e3b341", "|": "#8b949e"}
LINE_HEIGHT, LETTER_WIDTH, MARGIN = 18, 8, 16


def chosen(lines: Iterable[str]) -> Iterator[str]:
    is_shown = False
    for line in lines:
        if line.startswith("=="):
            is_shown = line in PARTS
            if not is_shown:
                yield f"{line} (not shown)"
        if is_shown:
            yield line


def draw(lines: list[str]) -> Iterator[str]:
    width = max(map(len, lines)) * LETTER_WIDTH + 2 * MARGIN
    height = len(lines) * LINE_HEIGHT + 2 * MARGIN
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
    yield '  font-family="monospace" font-size="13">'
    yield '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>'
    for row, line in enumerate(lines, start=1):
        if words := line.split():
            colour = COLOURS.get(words[0], "#e6edf3")
            place = f'x="{MARGIN}" y="{MARGIN + row * LINE_HEIGHT - 5}"'
            yield f'<text {place} fill="{colour}" xml:space="preserve">{escape(line)}</text>'
    yield "</svg>"


if __name__ == "__main__":
    print(*draw([PROMPT, *chosen(sys.stdin.read().splitlines())]), sep="\n")
