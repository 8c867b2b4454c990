"""Files through `limpid enhance`, read back by Pillow wherever it keeps their depth."""

import io
import struct
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from pictures import dark, error, noisy, save, scene
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from limpid_jax import enhance
from restore_jax.errors import UserError
from restore_jax.photos.photo import Photo
from restore_jax.photos.profiles import display_p3
from restore_jax.photos.reading import read_photo, read_rgb
from restore_jax.photos.writing import write_photo

IMAGE = dark(48, 64)
TAG = ExifTags.Base


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({TAG.Orientation: orientation, TAG.Make: "Maker", TAG.Artist: "Someone"})
    exif[ExifTags.IFD.Exif] = {TAG.DateTimeOriginal: "2020:01:02 03:04:05"}
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    return exif.tobytes()


def opened(path):
    if path.suffix == ".heic":
        return pillow_heif.open_heif(path).to_pillow()
    return Image.open(path)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic", "bmp"])
def test_each_format_is_written_and_read(limpid, tmp_path, suffix):
    source = save(tmp_path / "in.png", np.rot90(IMAGE), exif=camera_exif(6))
    output = tmp_path / f"out.{suffix}"
    assert limpid("enhance", source, "-o", output)[0] == 0
    with opened(output) as result:
        exif = result.getexif()
        if suffix != "bmp":
            assert exif[TAG.Make] == "Maker"
            assert exif.get_ifd(ExifTags.IFD.Exif)[TAG.DateTimeOriginal] == "2020:01:02 03:04:05"
            assert exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] == "N"
        assert error(ImageOps.exif_transpose(result), enhance(IMAGE)).mean() < 5
        assert error(read_rgb(output), result).mean() < 2
    assert suffix == "bmp" or b"Maker" in read_photo(output).exif


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_once(limpid, tmp_path, orientation):
    xmp = b'<x:xmpmeta><rdf:Description tiff:Orientation="%d" xmp:Rating="5"/></x:xmpmeta>'
    source = save(tmp_path / "in.jpg", IMAGE, exif=camera_exif(orientation), xmp=xmp % orientation)
    limpid("enhance", source, "-o", tmp_path / "out.png", "--strength=0")
    before, after = (ImageOps.exif_transpose(Image.open(p)) for p in (source, tmp_path / "out.png"))
    assert error(before, after).max() <= 1
    assert b'Rating="5"' in read_photo(tmp_path / "out.png").xmp


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic"])
def test_stripping_keeps_only_the_profile(limpid, tmp_path, suffix):
    source = save(tmp_path / "in.jpg", IMAGE, exif=camera_exif(), icc_profile=display_p3())
    output = tmp_path / f"out.{suffix}"
    limpid("enhance", source, "-o", output, "--strip-metadata")
    assert b"Maker" not in output.read_bytes()
    assert opened(output).info["icc_profile"] == display_p3()


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bits_grey_and_alpha_are_kept(limpid, tmp_path, random, suffix, channels):
    pixels = random.integers(0, 3000, (24, 32, channels), np.uint16)
    write_photo(tmp_path / f"in.{suffix}", Photo(pixels))
    limpid("enhance", tmp_path / f"in.{suffix}")
    assert (read_photo(tmp_path / f"in_enhanced.{suffix}").pixels == enhance(pixels)).all()


@pytest.mark.parametrize("bits", [10, 12])
def test_a_deep_avif_keeps_its_depth(limpid, tmp_path, bits):
    ramp = np.linspace(0, 4000, 48 * 64).reshape(48, 64, 1).repeat(3, axis=-1).astype(np.uint16)
    write_photo(tmp_path / "in.avif", Photo(ramp, bits=bits), quality=100)
    assert (
        "bits a channel"
        not in limpid("enhance", tmp_path / "in.avif", "--strength=0", "--quality=95")[1]
    )
    result = read_photo(tmp_path / "in_enhanced.avif")
    assert result.bits == bits
    assert error(result.pixels, ramp).mean() < 60  # One step of 8 bits is 257.


def test_what_a_format_cannot_hold_is_said(limpid, tmp_path):
    write_photo(tmp_path / "in.png", Photo(np.zeros((16, 16, 4), np.uint16)))
    status, printed = limpid("enhance", tmp_path / "in.png", "--format=jpg")
    assert status == 0
    assert "laid on white" in printed
    assert "8 bits" in printed
    assert np.asarray(Image.open(tmp_path / "in_enhanced.jpg")).min() == 255


def as_viewed(path):
    image = Image.open(path)
    profile = io.BytesIO(image.info["icc_profile"])
    return ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"))


def test_another_tone_curve_gives_the_same_look(limpid, tmp_path):
    """sRGB's profile with its curve replaced by Adobe RGB's plain gamma."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    at = srgb.index(b"para\0\0\0\0\0\x03")
    profile = srgb[:at] + b"para" + struct.pack(">IHHI", 0, 0, 0, 144128) + srgb[at + 16 :]
    encoded = ImageCms.profileToProfile(
        Image.fromarray(IMAGE), io.BytesIO(srgb), io.BytesIO(profile)
    )
    assert error(encoded, IMAGE).mean() > 4
    save(tmp_path / "in.png", np.asarray(encoded), icc_profile=profile)
    limpid("enhance", tmp_path / "in.png")
    assert error(as_viewed(tmp_path / "in_enhanced.png"), enhance(IMAGE)).mean() < 2.5
    assert error(read_rgb(tmp_path / "in.png"), IMAGE).max() <= 1


def test_png_gamma_is_honoured(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    path = save(tmp_path / "linear.png", np.full((4, 4, 3), 55, np.uint8), pnginfo=chunks)
    assert (read_rgb(path) == 128).all()


def test_content_decides_the_format(limpid, tmp_path):
    source = save(tmp_path / "really_png.JPG", IMAGE, format="PNG")
    limpid("enhance", source)
    assert (np.asarray(Image.open(tmp_path / "really_png_enhanced.png")) == enhance(IMAGE)).all()


@pytest.mark.parametrize("suffix", ["png", "tif", "webp", "gif", "avif"])
def test_several_frames_are_refused(tmp_path, suffix):
    frames = [Image.fromarray(scene(16, 16, 1))]
    path = save(tmp_path / f"a.{suffix}", scene(16, 16), save_all=True, append_images=frames)
    with pytest.raises(UserError, match=f"a.{suffix}: animated and multi-page"):
        read_photo(path)


def test_a_photo_that_needs_nothing_is_copied(limpid, tmp_path):
    source = save(tmp_path / "a.jpg", scene(), exif=camera_exif(6), quality=60)
    assert "exact copy" in limpid("enhance", source, "--strength=0")[1]
    assert (tmp_path / "a_enhanced.jpg").read_bytes() == source.read_bytes()
    limpid("enhance", source, "--strength=0", "--strip-metadata", "--overwrite")
    assert b"Maker" not in (tmp_path / "a_enhanced.jpg").read_bytes()


@pytest.mark.parametrize("layout", ["thumbnail", "subifd", "preview first", "spare", "planar"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_tiffs_main_picture_is_found(tmp_path, random, layout, dtype):
    pixels = random.integers(0, np.iinfo(dtype).max, (40, 56, 3), dtype)
    small, camera = pixels[::4, ::4], [(TAG.Make, "s", 0, "Maker", True)]
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        if layout == "spare":
            tiff.write(np.dstack([pixels, pixels[..., :2]]), photometric="rgb", extrasamples=[0, 0])
        elif layout == "planar":
            options = {"planarconfig": "separate", "tile": (32, 32), "compression": "zlib"}
            tiff.write(np.moveaxis(pixels, -1, 0), photometric="rgb", **options)
        elif layout == "preview first":
            tiff.write(small, subfiletype=1, subifds=1)
            tiff.write(pixels)
        else:
            tiff.write(pixels, subifds=int(layout == "subifd"), extratags=camera)
            tiff.write(small, subfiletype=1)
    photo = read_photo(tmp_path / "a.tif")
    assert np.array_equal(photo.pixels, pixels)
    assert photo.notes == (("2 spare channels were left out",) if layout == "spare" else ())


def test_a_lab_tiff_has_its_colours(tmp_path):
    spaces = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    lab = ImageCms.profileToProfile(Image.fromarray(scene()), *spaces, outputMode="LAB")
    lab.save(tmp_path / "a.tif")
    assert error(read_rgb(tmp_path / "a.tif"), scene()).mean() < 1


def test_a_second_view_is_named(limpid, tmp_path):
    views = [Image.fromarray(dark(64, 64, seed)) for seed in range(2)]
    views[0].save(tmp_path / "a.mpo", save_all=True, append_images=views[1:])
    pair = pillow_heif.from_pillow(views[0])
    pair.add_from_pillow(views[1])
    pair.save(tmp_path / "b.heic", primary_index=1)
    assert limpid("enhance", tmp_path, "-o", tmp_path / "out")[1].count("main picture") == 2
    assert error(read_rgb(tmp_path / "b.heic"), views[1]).mean() < 2


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("damage", ["zeroed", "missing", "overwritten"])
def test_damage_within_a_jpeg_is_named(tmp_path, random, damage, progressive):
    path = save(tmp_path / "a.jpg", noisy(scene(256, 256), 9), quality=95, progressive=progressive)
    data = path.read_bytes()
    for at in random.integers(len(data) // 4, len(data) // 2, 8):
        patch = {"zeroed": bytes(2048), "missing": b"", "overwritten": random.bytes(2048)}[damage]
        path.write_bytes(data[:at] + patch + data[at + 2048 :])
        with pytest.raises(UserError, match=r"a\.jpg: (is damaged|cannot be read)"):
            read_photo(path)


@pytest.mark.parametrize("options", [{"optimize": True}, {"progressive": True}, {}])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_flat_jpeg_is_not_taken_for_a_zeroed_one(tmp_path, mode, options):
    picture = Image.new("RGB", (512, 512), "grey")
    picture.paste(Image.fromarray(scene(64, 64)), (448, 448))
    picture.convert(mode).save(tmp_path / "a.jpg", **options)
    assert read_photo(tmp_path / "a.jpg").pixels.shape[:2] == (512, 512)


@pytest.mark.parametrize("end", [b"", b"\0\0\0\xff\xd9", bytes(500) + b"\xff\xd9"])
def test_a_whole_jpeg_with_an_odd_end_is_read(tmp_path, end):
    path = save(tmp_path / "a.jpg", IMAGE)
    whole = np.asarray(Image.open(path))
    path.write_bytes(path.read_bytes()[:-2] + end)
    assert error(read_photo(path).pixels, whole).max() <= 1
    assert error(read_rgb(path), whole).max() <= 1


def test_raw_is_developed_alike_whatever_its_brightest_pixel(tmp_path):
    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),  # DNGVersion
        (33421, "H", 2, (2, 2)),  # The mosaic's size and colours.
        (33422, "B", 4, (0, 1, 1, 2)),
        (50717, "H", 1, 4095),  # WhiteLevel
        (TAG.Make, "s", 0, "Maker"),
    ]
    greys = []
    for highlight in (3300, 4095):
        mosaic = np.full((64, 64), 600, np.uint16)
        mosaic[:8, :8] = highlight
        tifffile.imwrite(tmp_path / "a.dng", mosaic, photometric="cfa", extratags=tags)
        photo = read_photo(tmp_path / "a.dng")
        greys.append(photo.pixels[40, 40, 1])
    assert greys[0] == greys[1] > 0
    write_photo(tmp_path / "a.tif", photo)
    assert read_photo(tmp_path / "a.tif").notes == ()
    assert Image.open(tmp_path / "a.tif").getexif()[TAG.Make] == "Maker"


def test_float_tiff_is_refused(tmp_path):
    with pytest.raises(UserError, match="HDR"):
        read_photo(save(tmp_path / "a.tif", np.full((4, 4), 7, np.float32)))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic", "bmp"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.7])
def test_a_cut_file_gets_one_line(limpid, tmp_path, suffix, kept):
    path = tmp_path / f"cut.{suffix}"
    write_photo(path, Photo(dark(128, 128)))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    status, printed = limpid("enhance", path)
    assert (status, printed.count("\n")) == (1, 1)
    assert path.name in printed
    assert list(tmp_path.iterdir()) == [path]


def test_a_huge_picture_is_refused_from_its_header(tmp_path):
    data = save(tmp_path / "a.png", IMAGE).read_bytes()
    header = b"IHDR" + struct.pack(">II", 20_000, 16_000) + data[24:29]
    forged = data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    (tmp_path / "a.png").write_bytes(forged)
    with pytest.raises(UserError, match="20000x16000 is past the limit of 300 megapixels"):
        read_photo(tmp_path / "a.png")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    write_photo(tmp_path / "a.heic", Photo(IMAGE))
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(UserError, match="'heic' extra"):
        read_photo(tmp_path / "a.heic")


def test_real_files_keep_their_shape_and_depth(limpid, real_data, tmp_path):
    samples = real_data / "formats"
    status, printed = limpid("enhance", samples, "-o", tmp_path, "--strength=0", "--quality=95")
    assert status == 0, printed
    for source in [*samples.glob("pngsuite/*.png"), *samples.glob("pillow/*.tif*")]:
        before, after = (read_photo(p) for p in (source, tmp_path / source.relative_to(samples)))
        assert before.pixels.dtype == after.pixels.dtype == ("u2" if "16" in source.name else "u1")
        assert (before.pixels == after.pixels).all()
    assert read_photo(tmp_path / "raw/Blackmagic.tif").pixels.dtype == np.uint16
    upright = [read_rgb(path) for path in sorted(tmp_path.glob("exif-*/*.jpg"))]
    assert max(error(image, upright[0]).mean() for image in upright) < 5
    cmyk = Image.open(samples / "pillow/pil_sample_cmyk.jpg").convert("RGB")  # Unmanaged.
    managed = read_rgb(tmp_path / "pillow/pil_sample_cmyk.jpg")
    assert np.corrcoef(np.ravel(cmyk), managed.ravel())[0, 1] > 0.9
    thumbnail = b"\xff\xd8\xff"
    assert thumbnail in Image.open(samples / "pillow/flower.jpg").info["exif"]
    assert thumbnail not in Image.open(tmp_path / "pillow/flower.jpg").info["exif"]
