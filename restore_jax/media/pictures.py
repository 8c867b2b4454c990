"""Small pictures of photos and clips, for a browser to show."""

import base64
from pathlib import Path

import numpy as np

from restore_jax.imaging.types import Pixels
from restore_jax.photos import profiles
from restore_jax.photos.photo import Photo, from_vips, to_vips
from restore_jax.photos.reading import read_photo
from restore_jax.photos.writing import photo_file


def shrunk(pixels: Pixels, side: int) -> Pixels:
    """No more than `side` long or wide."""
    height, width, bands = pixels.shape
    if (scale := side / max(height, width)) >= 1:
        return pixels
    image, has_alpha = to_vips(pixels), bands in (2, 4)
    small = (image.premultiply() if has_alpha else image).resize(
        max(scale, 1 / width), vscale=max(scale, 1 / height), kernel="linear"
    )
    return from_vips(small.unpremultiply().rint().cast(image.format) if has_alpha else small)


def data_url(photo: Photo, *, quality: int = 85) -> str:
    """A photo as an sRGB JPEG, with none of its metadata."""
    pixels = (profiles.as_sdr if photo.hdr_transfer else profiles.as_srgb)(photo).pixels
    data, _ = photo_file(Photo(np.ascontiguousarray(pixels)), "jpeg", quality=quality)
    return f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"


def thumbnail(path: Path, side: int, *, is_clip: bool) -> str:
    """The data URL of a photo, or of a frame from a clip."""
    if is_clip:
        from restore_jax.media.video import poster

        photo = poster(path)
    else:
        photo = read_photo(path)
    return data_url(photo.replace(pixels=shrunk(photo.pixels, side)))
