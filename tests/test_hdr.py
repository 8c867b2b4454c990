import struct

import av
import numpy as np
import pillow_heif
import pytest
from clips import HLG as HLG_LABELS
from clips import frames, write_clip
from pictures import error, save, scene
from PIL import Image, PngImagePlugin

import limpid_jax
from restore_jax.errors import UserError
from restore_jax.imaging.hdr import HLG, PQ, ordinary_picture, to_light, with_headroom
from restore_jax.inference.controls import Controls
from restore_jax.inference.temporal import SteadyRestorer
from restore_jax.media import timeline
from restore_jax.media.containers import opened
from restore_jax.media.encoder import video_notes
from restore_jax.media.video import restored_frames
from restore_jax.photos.photo import Photo
from restore_jax.photos.reading import read_photo, read_rgb
from restore_jax.photos.writing import write_photo

LAMP, NEAR_LAMP, FAR = np.s_[10:14, 10:14], np.s_[8:16, 8:16], np.s_[32:, 32:]
NIGHT = scene(64, 96).astype(np.uint16) * 40
NIGHT[NEAR_LAMP] = 0.9 * 65535


@pytest.mark.parametrize(
    ("transfer", "signal", "nits"),
    [(PQ, 0.5807, 203), (PQ, 0.7518, 1000), (PQ, 1, 10_000), (HLG, 0.75, 203), (HLG, 0.38, 26)],
)
def test_the_curves_meet_bt2408s_levels(transfer, signal, nits):
    assert 203 * to_light(np.array(signal), transfer) == pytest.approx(nits, rel=0.01)


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_a_change_to_the_ordinary_picture_scales_the_light(transfer, random):
    signal = random.integers(12_000, 65_536, (70, 9, 3), np.uint16)
    ordinary = ordinary_picture(signal, transfer)
    assert (with_headroom(ordinary, signal, transfer) == signal).all()
    linear = np.where(
        ordinary > 2651, ((ordinary / 65535 + 0.055) / 1.055) ** 2.4, ordinary / 846712
    )
    half = np.where(linear > 0.00626, 1.055 * (linear / 2) ** (1 / 2.4) - 0.055, 6.46 * linear)
    result = with_headroom((65535 * half).round().astype(np.uint16), signal, transfer)
    assert to_light(result / 65535, transfer) == pytest.approx(
        to_light(signal / 65535, transfer) / 2, rel=0.01
    )


def check_brightened_with_its_lamp(pixels):
    assert pixels[FAR].mean() > 1.5 * NIGHT[FAR].mean()
    assert pixels[FAR].max() < 0.8 * 65535  # Nothing lifted becomes brighter than white.
    assert pixels[LAMP].mean() == pytest.approx(0.9 * 65535, rel=0.03)


def test_an_hlg_clip_comes_back_as_hlg(limpid, tmp_path):
    source = write_clip(tmp_path / "a.mov", [NIGHT] * 3, pixels="yuv420p10le", **HLG_LABELS)
    assert limpid("enhance", source)[0] == 0
    frame = frames(tmp_path / "a_enhanced.mov")[-1]
    assert {name: getattr(frame, name) for name in HLG_LABELS} == HLG_LABELS
    assert frame.format.name == "yuv420p10le"
    assert b"hvc1" in (tmp_path / "a_enhanced.mov").read_bytes()
    check_brightened_with_its_lamp(frame.to_ndarray(format="rgb48le"))


def test_an_hlg_clip_at_a_slight_strength_is_within_40_db(tmp_path):
    source = write_clip(tmp_path / "a.mov", [NIGHT] * 2, pixels="yuv420p10le", **HLG_LABELS)
    found = timeline.survey(source)

    def start(space):
        return SteadyRestorer(limpid_jax.load(), Controls(strength=0.01), space)

    with opened(source) as (reader, video):
        decoded = timeline.frames(reader, video, found, lambda _: None)
        *_, (frame, _, after) = restored_frames(start, found, lambda *_: None, decoded)
    squared = (error(frame.to_ndarray(format="rgb48le"), after) ** 2).mean()
    assert 0 < squared < 65535**2 / 10**4


def test_hdr10_keeps_its_light_levels(limpid, tmp_path):
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    options = {"x265-params": f"log-level=none:bframes=0:master-display={display}:max-cll=1000,400"}
    labels = HLG_LABELS | {"color_trc": PQ, "pixels": "yuv420p10le"}
    source = write_clip(tmp_path / "a.mp4", [NIGHT] * 2, codec="libx265", options=options, **labels)
    assert limpid("enhance", source)[1].startswith("Wrote")
    before, after = frames(source)[0], frames(tmp_path / "a_enhanced.mp4")[0]
    assert after.color_trc == PQ
    for name in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
        assert bytes(after.side_data[name]) == bytes(before.side_data[name])


def test_dolby_vision_gives_its_base_layer_or_is_refused(tmp_path):
    class Frame:  # No encoder at hand writes Dolby Vision.
        side_data = (av.sidedata.sidedata.Type.DOVI_RPU_BUFFER,)
        format, color_trc = av.VideoFormat("yuv420p10le"), HLG

    with opened(write_clip(tmp_path / "a.mp4")) as (_, video):
        assert "base layer" in video_notes(video, Frame, "mp4")[0]
        Frame.color_trc = 2
        with pytest.raises(UserError, match="no base layer"):
            video_notes(video, Frame, "mp4")


def code_points(path):
    if path.suffix == ".png":
        return tuple(path.read_bytes().partition(b"cICP")[2][:2])
    labelled = struct.unpack_from(">HH", path.read_bytes().partition(b"colrnclx")[2])
    frame = frames(path)[0]
    assert (frame.color_primaries, frame.color_trc) == labelled
    return labelled


@pytest.mark.parametrize("suffix", ["heic", "avif", "png"])
@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_an_hdr_photo_comes_back_as_hdr(limpid, tmp_path, suffix, transfer):
    source, output = tmp_path / "a.heic", tmp_path / f"b.{suffix}"
    labels = {"color_primaries": 9, "transfer_characteristics": transfer, "matrix_coefficients": 9}
    pillow_heif.encode("RGB;16", (96, 64), NIGHT.tobytes(), source, quality=95, **labels)
    assert limpid("enhance", source, "-o", output)[0] == 0
    result = read_photo(output)
    assert code_points(output) == result.cicp == (9, transfer)
    check_brightened_with_its_lamp(result.pixels)


def test_hdr_written_to_jpeg_is_rolled_off_with_a_note(tmp_path):
    grey = np.full((16, 16, 3), 0.38 * 65535, np.uint16)
    notes = write_photo(tmp_path / "a.jpg", Photo(grey, cicp=(9, HLG)))
    assert "cannot hold HDR" in notes[0]
    assert error(Image.open(tmp_path / "a.jpg"), 100).max() <= 1  # 26 of 203 cd/m².


def test_bt2020_colours_are_converted_as_bt2087_has_it(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([9, 13, 0, 1]))
    colour = np.array([[[150, 120, 90]]], np.uint8)
    to_bt709 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
    linear = ((colour / 255 + 0.055) / 1.055) ** 2.4 @ np.transpose(to_bt709)
    result = read_rgb(save(tmp_path / "a.png", colour, pnginfo=chunks))
    assert error(result, 255 * (1.055 * linear ** (1 / 2.4) - 0.055)).max() <= 1
