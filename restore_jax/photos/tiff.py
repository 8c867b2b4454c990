"""Finding the picture in a TIFF. tifffile reads the structure, and libvips decodes."""

import io
from typing import Any

import numpy as np
import pyvips
import tifffile

from restore_jax.photos import tiff_structure
from restore_jax.photos.headers import check_single
from restore_jax.photos.photo import Photo, photo_of

_ALPHA = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
_LAYERS = 37724


def _area(page: Any) -> int:
    return int(page.imagewidth * page.imagelength)


def _is_preview(page: Any, main: Any) -> bool:
    """Flagged as one, or a small picture of the same shape."""
    skew = abs(page.imagelength - page.imagewidth * main.imagelength / main.imagewidth)
    return bool(page.is_reduced or (4 * _area(page) <= _area(main) and skew <= 1))


def _load(data: bytes, place: dict[str, int]) -> pyvips.Image:
    return pyvips.Image.tiffload_buffer(data, access="sequential", fail_on="error", **place)


def _relabelled(data: bytes, place: dict[str, int], tags: dict[str, Any]) -> pyvips.Image:
    """libvips decodes every compression but not every layout, so it is told of a simpler one."""
    file = io.BytesIO(data)
    with tiff_structure.parsed(file) as tiff:
        page = next(page for at, page in tiff_structure.images(tiff) if at == place)
        for name in tags.keys() & {tag.name for tag in page.tags}:
            page.tags[name].overwrite(tags[name])
    return _load(file.getvalue(), place).copy_memory()


def _plane(data: bytes, place: dict[str, int], page: Any, index: int) -> pyvips.Image:
    """One channel of a TIFF that is both tiled and planar."""
    count = len(page.dataoffsets) // page.samplesperpixel
    tiles = slice(index * count, (index + 1) * count)
    grey = {
        "PhotometricInterpretation": 1,
        "PlanarConfiguration": 1,
        "SamplesPerPixel": 1,
        "BitsPerSample": page.bitspersample,
        "SampleFormat": page.sampleformat,
        "ExtraSamples": (),
        "TileOffsets": page.dataoffsets[tiles],
        "TileByteCounts": page.databytecounts[tiles],
    }
    return _relabelled(data, place, grey)


def _lab_to_srgb(image: pyvips.Image) -> pyvips.Image:
    """From TIFF's samples: L at full scale, then a and b signed, under D50."""
    deep = image.format == "ushort"
    top, unit = (65535, 256) if deep else (255, 1)
    signed = image[1:3] - (image[1:3] > top // 2).ifthenelse(top + 1.0, 0.0)
    lab = (image[0] * (100 / top)).bandjoin(signed / unit).copy(interpretation="lab")
    lab.remove("icc-profile-data")
    rgb = lab.icc_export(output_profile="srgb", depth=16 if deep else 8)
    return rgb.bandjoin(image[3:]) if image.bands > 3 else rgb


def _load_planes(data: bytes, place: dict[str, int], page: Any) -> pyvips.Image:
    first, *others = (_plane(data, place, page, index) for index in range(page.samplesperpixel))
    space = {2: "rgb16" if page.dtype == np.uint16 else "srgb", 5: "cmyk"}.get(page.photometric)
    image = first.bandjoin(others).copy(interpretation=space or first.interpretation)
    if page.iccprofile:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", page.iccprofile)
    return image


def read_tiff(data: bytes) -> Photo:
    """Decodes the main picture, without its previews and spare channels."""
    with tiff_structure.parsed(io.BytesIO(data)) as tiff:
        images = [(place, page) for place, page in tiff_structure.images(tiff) if not page.is_mask]
        place, main = max(images, key=lambda image: _area(image[1]))
        check_single(sum(page is main or not _is_preview(page, main) for _, page in images))
        planar = main.planarconfig == tifffile.PLANARCONFIG.SEPARATE and main.samplesperpixel > 1
        is_lab, extras, notes = (
            main.photometric == tifffile.PHOTOMETRIC.CIELAB,
            main.extrasamples,
            [],
        )
        if planar and main.is_tiled:
            image = _load_planes(data, place, main)
        elif is_lab:
            image = _relabelled(data, place, {"PhotometricInterpretation": 2})
        else:
            image = _load(data, place)
        if is_lab:
            image = _lab_to_srgb(image)
            notes.append("Lab was converted to sRGB")
        if _LAYERS in main.tags:
            notes.append("its Photoshop layers were left out, as they hold the old pixels")
        if any(page.is_mask for _, page in tiff_structure.images(tiff)):
            notes.append("its mask was left out")
    colours = image.bands - len(extras)
    alpha = [colours + index for index, kind in enumerate(extras) if kind in _ALPHA][:1]
    if spare := len(extras) - len(alpha):
        notes.append(f"{spare} spare channel{'s were' if spare > 1 else ' was'} left out")
        space = image.interpretation
        if space == "multiband" or colours == 1:
            space = (("b-w", "srgb"), ("grey16", "rgb16"))[image.format == "ushort"][colours > 1]
        image = image[:colours].bandjoin(image[alpha[0]]) if alpha else image[:colours]
        image = image.copy(interpretation=space)
    return photo_of(image).replace(*notes)
