"""Redraws the manual's pictures from the manual's own code: python docs/draw.py [name ...]."""

import contextlib
import re
import sys
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

DOCS = Path(__file__).resolve().parent
# Each of these saves a picture with its own name.
SOURCES = [
    *sorted(DOCS.glob("guides/*.md")),
    DOCS / "examples/diamonds.py",
    DOCS / "examples/rates.py",
]
# A palette of this many colours keeps the files small.
COLOURS = 256


def code(source: Path) -> str:
    """A script, or the Python blocks of a page."""
    text = source.read_text(encoding="utf-8")
    if source.suffix == ".py":
        return text
    return "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))


def draw(source: Path) -> None:
    name = f"{source.stem}.png"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec(code(source), {"__name__": "__main__"})
        with Image.open(name) as picture:
            small = picture.convert("RGB").quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
    small.save(DOCS / "images" / name, optimize=True)


if __name__ == "__main__":
    matplotlib.use("Agg")
    sources = {source.stem: source for source in SOURCES}
    for name in sys.argv[1:] or sources:
        draw(sources[name])
