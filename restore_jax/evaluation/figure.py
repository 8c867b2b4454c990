"""The side-by-side figure: a row for each of a few images, with one crop enlarged under each."""

import html
from collections.abc import Sequence

import numpy as np
import pyvips
from PIL import Image, ImageDraw
from scipy import ndimage

from restore_jax.errors import printable
from restore_jax.imaging.types import Pixels

Box = tuple[int, int, int, int]
"""Left, top, right and bottom."""

_WIDTH, _CROP_HEIGHT, _GAP, _LABEL = 480, 240, 6, 44
_MARK = (255, 200, 0)


def detailed_box(image: Pixels) -> Box:
    """The crop with the most edges: a quarter of the width, but no more than fills a panel."""
    height, width, _ = image.shape
    across = min(max(width // 4, 1), _WIDTH)
    down = min(max(across * _CROP_HEIGHT // _WIDTH, 1), height)
    step = max(down // 30, 1)
    grey = np.asarray(Image.fromarray(image).convert("L").reduce(step), np.float32)
    edges = np.sqrt(ndimage.gaussian_gradient_magnitude(grey, 1))  # Texture, over one hard edge.
    detail = ndimage.uniform_filter(edges, (down // step, across // step), mode="constant")
    y, x = np.unravel_index(detail.argmax(), detail.shape)
    top = int(np.clip(y * step - down // 2, 0, height - down))
    left = int(np.clip(x * step - across // 2, 0, width - across))
    return left, top, left + across, top + down


def panel(image: Pixels, box: Box) -> Image.Image:
    """The picture with the box marked, above the box's own pixels."""
    picture = Image.fromarray(image)
    scale = _WIDTH / max(picture.width, picture.height * 2 / 3)
    width, height = (max(round(side * scale), 1) for side in picture.size)
    small = picture.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)
    ImageDraw.Draw(small).rectangle([edge * scale for edge in box], outline=_MARK, width=2)
    crop = picture.crop(box)
    crop = crop.resize((_WIDTH, _WIDTH * crop.height // crop.width or 1), Image.Resampling.NEAREST)
    both = Image.new("RGB", (_WIDTH, height + 2 + crop.height), "white")
    both.paste(small, ((_WIDTH - width) // 2, 0))
    both.paste(crop, (0, height + 2))
    return both


def _lettering(label: str) -> Image.Image:
    """The label's ink. Pillow's own font needs none installed, but has only ASCII."""
    if label.isascii():
        ink = Image.new("L", (30 * len(label), _LABEL))
        draw = ImageDraw.Draw(ink)
        draw.text((0, _LABEL - 12), label, 255, font_size=30, anchor="ls")
        ink = ink.crop((0, 0, int(draw.textlength(label, font_size=30)) + 1, _LABEL))
    else:
        ink = Image.fromarray(pyvips.Image.text(html.escape(label), font="sans 28").numpy())
    ink.thumbnail((_WIDTH - _GAP, _LABEL))
    return ink


def side_by_side(labels: Sequence[str], rows: Sequence[Sequence[Image.Image]]) -> Image.Image:
    """Lays panels out under their columns' labels."""
    height = _LABEL + sum(row[0].height + 2 * _GAP for row in rows) - 2 * _GAP
    sheet = Image.new("RGB", (len(labels) * (_WIDTH + _GAP) - _GAP, height), "white")
    for column, label in enumerate(labels):
        left, top, ink = column * (_WIDTH + _GAP), _LABEL, _lettering(printable(label))
        sheet.paste("black", (left + (_WIDTH - ink.width) // 2, (_LABEL - ink.height) // 2), ink)
        for row in rows:
            sheet.paste(row[column], (left, top))
            top += row[column].height + 2 * _GAP
    return sheet
