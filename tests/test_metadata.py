"""What travels with a photo, read back by Pillow, tifffile and libultrahdr."""

import io
import itertools
import re
import struct
from xml.etree import ElementTree

import numpy as np
import pillow_heif
import pytest
import pyvips
import tifffile
from clips import write_clip
from pictures import dark, error, save
from PIL import ExifTags, Image, ImageOps, IptcImagePlugin, PngImagePlugin

from restore_jax.photos import xmp
from restore_jax.photos.reading import read_photo
from restore_jax.photos.writing import write_photo

IMAGE = dark(48, 64)
TAG = ExifTags.Base
NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "Container": "http://ns.google.com/photos/1.0/container/",
    "Item": "http://ns.google.com/photos/1.0/container/item/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
}
IPTC = b"\x1c\x02\x00\x00\x02\x00\x04\x1c\x02\x19\x00\x04cats"


def packet(elements="", attributes=""):
    names = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {names}><rdf:Description {attributes}>'
        f"{elements}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def directory(**lengths):
    items = "".join(
        f'<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="{name}" '
        f'Item:Mime="{"video/mp4" if name == "MotionPhoto" else "image/jpeg"}" '
        f'Item:Length="{length}"/></rdf:li>'
        for name, length in {"Primary": 0, **lengths}.items()
    )
    return f"<Container:Directory><rdf:Seq>{items}</rdf:Seq></Container:Directory>"


def listed(path):
    """The length of each item that a JPEG's directory promises."""
    item = f"{{{NAMESPACES['Item']}}}"
    root = ElementTree.fromstring(Image.open(path).info["xmp"])
    items = root.findall(".//Container:Item", NAMESPACES)
    return {node.get(f"{item}Semantic"): int(node.get(f"{item}Length")) for node in items[1:]}


def turned(orientation):
    exif = Image.Exif()
    exif[TAG.Orientation] = orientation
    return exif


def restored(limpid, source, *options):
    status, printed = limpid("enhance", source, "--overwrite", *options)
    assert status == 0, printed
    return source.with_stem(f"{source.stem}_enhanced"), printed


def test_comments_and_makers_segments_are_kept_or_named(limpid, tmp_path):
    exif = turned(1)
    exif[ExifTags.IFD.Exif] = {TAG.MakerNote: b"a maker's own secrets"}
    maker = b"\xff\xe5\x00\x09segment"
    source = save(tmp_path / "a.jpg", IMAGE, comment="Grandma", extra=maker, exif=exif)
    result = Image.open(restored(limpid, source)[0])
    assert (result.info["comment"], result.app["APP5"]) == (b"Grandma", b"segment")
    assert result.getexif().get_ifd(ExifTags.IFD.Exif)[TAG.MakerNote] == b"a maker's own secrets"
    assert "the comment" in restored(limpid, source, "--format=webp")[1]
    stripped = restored(limpid, source, "--strip-metadata")[0].read_bytes()
    assert not re.search(b"Grandma|segment|secrets", stripped)


def test_text_chunks_are_kept(limpid, tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("Copyright", "Ann")
    chunks.add_itxt("Description", "Großmutter ☺", zip=True)
    source = save(tmp_path / "a.png", IMAGE, pnginfo=chunks, exif=turned(1))
    assert Image.open(restored(limpid, source)[0]).text == Image.open(source).text
    assert Image.open(restored(limpid, source, "--strip-metadata")[0]).text == {}


def test_a_tiffs_iptc_and_map_tags_are_kept(limpid, tmp_path):
    place = (0.0, 0.0, 0.0, 500_000.0, 4_000_000.0, 0.0)
    tags = [(33922, "d", 6, place), (33723, "B", len(IPTC), IPTC)]
    tifffile.imwrite(source := tmp_path / "a.tif", IMAGE, extratags=tags)
    with tifffile.TiffFile(restored(limpid, source)[0]) as tiff:
        assert tiff.pages[0].tags[33922].value == place
        assert b"cats" in tiff.pages[0].tags[33723].value
    restored(limpid, source, "--format=jpeg")
    assert IptcImagePlugin.getiptcinfo(Image.open(tmp_path / "a_enhanced.jpg"))[2, 25] == b"cats"
    with tifffile.TiffFile(restored(limpid, source, "--strip-metadata")[0]) as tiff:
        assert not {33922, 33723} & set(tiff.pages[0].tags.keys())


@pytest.mark.parametrize("size", [62_000, 200_000])
def test_a_large_xmp_packet_survives_a_jpeg(tmp_path, size):
    chunks = PngImagePlugin.PngInfo()
    properties = f"<dc:source>{'x' * size}</dc:source><dc:format>small</dc:format>"
    chunks.add_itxt("XML:com.adobe.xmp", packet(properties).decode())
    names = [save(tmp_path / "a.png", IMAGE, pnginfo=chunks), "b.jpg", "c.jpg", "d.webp"]
    for old, new in itertools.pairwise(names):
        assert write_photo(tmp_path / new, read_photo(tmp_path / old)) == []
    assert b"small" in Image.open(tmp_path / "c.jpg").info["xmp"]
    root = ElementTree.fromstring(Image.open(tmp_path / "d.webp").info["xmp"])
    assert root.findtext(".//dc:source", namespaces=NAMESPACES) == "x" * size


@pytest.mark.parametrize("orientation", range(2, 9))
def test_regions_still_mark_the_face(tmp_path, orientation):
    picture = np.zeros((40, 80, 3), np.uint8)
    picture[4:12, 8:32] = 255
    regions = (
        '<mwg-rs:Regions><rdf:Description stArea:x="0.25" stArea:y="0.2" stArea:w="0.3">'
        "<stArea:h>0.2</stArea:h></rdf:Description></mwg-rs:Regions>"
        "<MPReg:Rectangle>0.1, 0.1, 0.3, 0.2</MPReg:Rectangle>"
    )
    exif = turned(orientation)
    exif[ExifTags.IFD.Exif] = {0x9214: (20, 8, 24, 8)}
    save(tmp_path / "a.jpg", picture, exif=exif, xmp=packet(regions))
    write_photo(tmp_path / "b.jpg", read_photo(tmp_path / "a.jpg"))
    result = Image.open(tmp_path / "b.jpg")
    left, top, right, bottom = result.convert("L").point(lambda x: x > 127).getbbox()
    box = [left, top, right - left, bottom - top]
    centred = [(left + right) / 2, (top + bottom) / 2, *box[2:]]
    text, scale = result.info["xmp"].decode(), np.tile(result.size, 2)
    area = [float(re.search(rf"stArea:{name}\W+([\d.]+)", text)[1]) for name in "xywh"]
    rectangle = np.array(re.search("Rectangle>(.*?)<", text)[1].split(","), float)
    assert area * scale == pytest.approx(centred)
    assert rectangle * scale == pytest.approx(box)
    assert result.getexif().get_ifd(ExifTags.IFD.Exif)[0x9214] == tuple(centred)


def test_a_motion_photo_keeps_its_clip_unless_stripped(limpid, tmp_path):
    clip = write_clip(tmp_path / "clip.mp4").read_bytes()
    described = packet(directory(MotionPhoto=len(clip)), 'GCamera:MotionPhoto="1"')
    source = save(tmp_path / "a.jpg", IMAGE, xmp=described)
    source.write_bytes(source.read_bytes() + clip)
    output, _ = restored(limpid, source)
    assert output.read_bytes()[-listed(output)["MotionPhoto"] :] == clip
    assert b'MotionPhoto="1"' in Image.open(output).info["xmp"]
    assert "motion photo's clip" in restored(limpid, source, "--format=png")[1]
    assert b"MotionPhoto" not in output.with_suffix(".png").read_bytes()
    assert "clip was removed" in restored(limpid, source, "--strip-metadata")[1]
    assert not re.search(b"ftyp|MotionPhoto", output.read_bytes())


def test_a_motion_photo_with_a_damaged_picture_is_named_and_passed_on(limpid, tmp_path):
    source = save(tmp_path / "a.jpg", dark(128, 128), quality=100)
    clip = write_clip(tmp_path / "clip.mp4").read_bytes()
    source.write_bytes(source.read_bytes()[:2000] + b"\xff\xd9" + clip)
    output, printed = restored(limpid, source)
    assert "damaged, so it was not restored" in printed
    assert output.read_bytes() == source.read_bytes()


def test_a_heic_motion_photo_keeps_its_clip(limpid, tmp_path):
    clip, source = write_clip(tmp_path / "clip.mp4").read_bytes(), tmp_path / "a.heic"
    pillow_heif.from_pillow(Image.fromarray(IMAGE)).save(source)
    index = b"MotionPhoto_Datampv2" + struct.pack(">II", source.stat().st_size + 8, len(clip))
    with source.open("ab") as file:
        for name, content in {b"mpvd": clip, b"sefd": index}.items():
            file.write(struct.pack(">I4s", len(content) + 8, name) + content)
    data = restored(limpid, source)[0].read_bytes()
    start, length = struct.unpack(">II", data[-8:])
    assert data[start : start + length] == clip
    assert clip not in restored(limpid, source, "--strip-metadata")[0].read_bytes()


def gain_map_photo(path, orientation, clip):
    """An Ultra HDR motion photo with a lamp in one corner."""
    gains = np.zeros((24, 32), np.uint8)
    gains[:8, :8] = 255
    terms = 'hdrgm:Version="1.0" hdrgm:GainMapMax="2" hdrgm:HDRCapacityMax="2" dc:rights="Ann"'
    second, length = Image.fromarray(gains), 0
    for _ in range(2):  # The first time finds the gain map's length.
        second.encoderinfo = {"xmp": packet(attributes=terms), "exif": b""}
        entries = directory(GainMap=length, MotionPhoto=len(clip))
        first = packet(entries, 'hdrgm:Version="1.0" dc:rights="Ann"')
        options = {"xmp": first, "exif": turned(orientation), "append_images": [second]}
        data = save(path, IMAGE, format="MPO", save_all=True, **options).read_bytes()
        length = len(data) - data.rindex(b"\xff\xd8\xff")
    path.write_bytes(data + clip)
    return path, gains


@pytest.mark.parametrize("options", [[], ["--strip-metadata"]])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_gain_map_still_fits(limpid, tmp_path, orientation, options):
    clip = write_clip(tmp_path / "clip.mp4").read_bytes()
    source, gains = gain_map_photo(tmp_path / "a.jpg", orientation, clip)
    output, _ = restored(limpid, source, *options)
    data, lengths = output.read_bytes(), listed(output)
    assert list(lengths) == ["GainMap"] + ["MotionPhoto"] * (not options)
    assert data[-sum(lengths.values()) :].startswith(b"\xff\xd8")
    assert (b"Ann" in data, data.endswith(clip)) == (not options,) * 2
    photo = pyvips.Image.uhdrload_buffer(data)
    assert photo.get("gainmap-max-content-boost") == pytest.approx([4] * 3)
    expected = Image.fromarray(gains)
    expected.getexif()[TAG.Orientation] = orientation
    found = Image.open(io.BytesIO(photo.get("gainmap-data")))
    assert error(found, ImageOps.exif_transpose(expected)).mean() < 2
    assert "gain map" in restored(limpid, source, "--format=png")[1]


def test_xmp_that_is_not_xml_is_left_as_it_is():
    broken = b"<x:xmpmeta>Region & " + NAMESPACES["GCamera"].encode()
    assert xmp.describing(xmp.upright(broken, 6, (4, 3)), gain_map=None, trailer=False) == broken
