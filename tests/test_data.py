import collections
import itertools
import json
import re
import shutil

import numpy as np
import pytest
import skimage.data
from pictures import error, hazy, noisy, save, scene, write_pairs
from PIL import Image, TiffImagePlugin

from input_pipeline import alignment, layouts, scenes
from input_pipeline.layers import guess_layers
from input_pipeline.layouts import read_splits
from input_pipeline.screening import is_clear, is_lit
from input_pipeline.sources import load_training_data
from input_pipeline.store import PairStore
from restore_jax.cli.recipes import load_config
from restore_jax.errors import UserError
from restore_jax.imaging.bilateral import pixel_centres
from restore_jax.imaging.overview import overview
from restore_jax.pairs import Pair
from restore_jax.training.validation import validate


def tree(root, *names):
    """Tiny files, each as bright as the number in its name."""
    for name in names:
        number = int("".join(filter(str.isdigit, name.rpartition("/")[2])))
        save(root / name, np.full((8, 8, 3), number, np.uint8))
    return root


def haze_set(root, count):
    names = [f"{side}/{n:02}_{side}.png" for n in range(1, count + 1) for side in ("hazy", "GT")]
    return tree(root, *names)


def load(root, scratch, **settings):
    overrides = {key.replace("_", ".", 1): value for key, value in settings.items()}
    return load_training_data(load_config("limpid", {"data.root": str(root)} | overrides), scratch)


@pytest.mark.parametrize(
    ("low", "high"),
    [
        ("low/{}.png", "high/{}.png"),
        ("Low/low{:05}.png", "Normal/normal{:05}.png"),
        ("input/a/IMG{}.PNG", "target/a/img{}.bmp"),
        ("hazy/{}_outdoor_hazy.png", "GT/{}_outdoor_GT.tif"),
        ("hazy/{}.png", "clear/{}-clear.png"),
        ("{:02}_hazy.png", "{:02}_GT.png"),
    ],
)
def test_pairs_are_matched_by_name(tmp_path, low, high):
    tree(tmp_path, *(name.format(n) for n in (1, 2, 10) for name in (low, high)))
    (tmp_path / "._1.png").write_text("")
    levels = [[int(image.mean()) for image in pair.load()] for pair in read_splits(tmp_path).train]
    assert sorted(levels) == [[1, 1], [2, 2], [10, 10]]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["low/1.png", "low/2.png", "high/1.png", "high/3.png"], r"no partner.*2.png.*3.png"),
        (["low/1.png", "low/1.jpg", "high/1.png"], r"cannot tell.*1.jpg.*1.png"),
        (["low/1.png", "high/1.png", "gt/1.png"], "cannot tell which folder"),
        (["1.png"], "needs two sub-folders"),
        ([], "holds no images"),
        (["hazy/1_1.png", "hazy/2_1.png", "gt/1.png", "gt/3.png"], r"no partner.*2_1.png.*3.png"),
        (["low/1.png", "low/1_2.png", "high/1.png"], r"no partner.*1_2.png"),
        (["A_Hazy/1.png", "A_GT/1.png", "B_Hazy/1.png"], "no partner folder for .*B_Hazy"),
        (["Synthetic/Train/Low/1.png", "x/1.png"], "cannot tell how to use .*x beside"),
    ],
)
def test_bad_folders_are_reported_by_name(tmp_path, names, message):
    with pytest.raises(UserError, match=message):
        read_splits(tree(tmp_path, *names))


def test_every_bad_file_is_named(tmp_path):
    write_pairs(tmp_path, 4)
    save(tmp_path / "high/1.png", scene(9, 9))
    (tmp_path / "low/3.png").write_bytes(b"")
    with pytest.raises(UserError, match=r"1.png is 64x48 but .*1.png is 9x9.*3.png: not a"):
        load(tmp_path, tmp_path)


@pytest.mark.parametrize(
    ("folder", "count", "sizes"),
    [
        ("# O-HAZY NTIRE 2018", 45, [35, 5, 5]),
        ("Dense_Haze_NTIRE19", 55, [45, 5, 5]),
        ("NH-HAZE", 55, [45, 5, 5]),
        ("NH-HAZE21", 25, [20, 0, 5]),
        ("NH-HAZE23", 40, [35, 0, 5]),
        ("mine", 40, [40, 0, 0]),
    ],
)
def test_haze_sets_have_the_papers_splits(tmp_path, folder, count, sizes):
    splits = read_splits(haze_set(tmp_path / folder, count))
    assert [len(split) for split in splits] == sizes
    assert splits.train[0].name == "01_hazy.png"


def twins(low, high, *names):
    return [f"{folder}/{name}" for name in names for folder in (low, high)]


ITS = ["hazy/1_1_0.90179.png", "hazy/11_10_0.7.png", "clear/1.png", "clear/11.png", "trans/1_1.png"]
OTS = ["haze/part1/0002_0.8_0.04.jpg", "haze/part2/0002_1_0.2.jpg", "clear/0002.jpg"]
SOTS = [
    *("indoor/hazy/14_1.png", "indoor/hazy/14_10.png", "indoor/gt/14.png"),
    *("outdoor/hazy/0003_0.8_0.2.jpg", "outdoor/gt/0003.png"),
]
DOWNLOADS = {
    "ITS": (ITS, "11_10_0.7.png 1_1_0.90179.png", "", ""),
    "OTS_BETA": (OTS, "part1/0002_0.8_0.04.jpg part2/0002_1_0.2.jpg", "", ""),
    "RESIDE": (
        [*(f"OTS/{n}" for n in OTS[1:]), *(f"SOTS/{n}" for n in SOTS[1:]), "RTTS/a/1.png"],
        "OTS/part2/0002_1_0.2.jpg", "", "SOTS/indoor/14_10.png SOTS/outdoor/0003_0.8_0.2.jpg",
    ),
    "SICE": (
        [
            *(f"Dataset_Part1/Dataset_Part1/{n}" for n in ("5/5.JPG", "Label/5.PNG", "Low/5.JPG")),
            *("Dataset_Part2/6/6.JPG", "Dataset_Part2/Label/6.JPG"),
        ],
        "Dataset_Part1/5/5.JPG", "", "Dataset_Part2/6/6.JPG",
    ),
    "LSRW": (
        [
            name
            for folder in ("Training data/Huawei", "Training data/Nikon", "Eval/Eval/Huawei")
            for name in twins(f"{folder}/low", f"{folder}/high", f"{len(folder)}.jpg")
        ],
        "Huawei/20.jpg Nikon/19.jpg", "", "Huawei/16.jpg",
    ),
    "LOL-v2": (
        [
            *("Real_captured/Train/Low/low001.png", "Real_captured/Train/Normal/normal001.png"),
            *("Real_captured/Test/Low/low002.png", "Real_captured/Test/Normal/normal002.png"),
            *twins("Synthetic/Train/Low", "Synthetic/Train/Normal", "r3t.png"),
        ],
        "Real_captured/low001.png Synthetic/r3t.png", "", "Real_captured/low002.png",
    ),
    "NTIRE": (
        [
            *twins("NTIRE2021_Train_Hazy", "NTIRE2021_Train_GT", "01.png"),
            *twins("NTIRE2021_Valid_Hazy", "NTIRE2021_Valid_GT", "26.png"),
            "NTIRE2021_Test_Hazy/31.png",
        ],
        "01.png", "26.png", "",
    ),
    "NH-HAZE21": (twins("Train_Hazy", "Train_GT", "20.png", "21.png"), "20.png", "", "21.png"),
}  # fmt: skip


@pytest.mark.parametrize("name", DOWNLOADS)
def test_sets_are_read_as_they_are_downloaded(tmp_path, name):
    files, *expected = DOWNLOADS[name]
    for file in files:
        level = int(re.search(r"\d+", file.rpartition("/")[2])[0])
        save(tmp_path / name / file, np.full((8, 8, 3), 8 * level, np.uint8))
    splits = read_splits(tmp_path / name)
    assert [" ".join(pair.name for pair in split) for split in splits] == expected
    for pair in itertools.chain(*splits):
        assert error(*pair.load()).max() == 0


def test_the_larger_references_of_sots_are_cropped(tmp_path):
    whole = scene(48, 64)
    save(tmp_path / "gt/1400.png", whole)
    save(tmp_path / "hazy/1400_1.png", whole[10:-10, 10:-10])
    save(tmp_path / "hazy/1400_2.png", whole[9:-9, 9:-9])
    good, bad = read_splits(tmp_path).train
    assert error(*good.load()).max() == 0
    with pytest.raises(UserError, match=r"is 46x30 but .* is 64x48"):
        bad.load()


def write_dng(path, level):
    """A flat Bayer mosaic."""
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    for tag, kind, value in [
        (50706, 1, b"\1\4\0\0"),
        (33421, 3, (2, 2)),
        (33422, 1, b"\0\1\1\2"),
        (50717, 3, 65535),
        (50728, 5, (1, 1, 1)),
    ]:
        tags.tagtype[tag], tags[tag] = kind, value
    save(path, np.full((32, 48), level, np.uint16), format="TIFF", tiffinfo=tags)
    grey, mosaic = (b"\x06\x01\x03\0\x01\0\0\0" + code for code in (b"\x01\0", b"\x23\x80"))
    path.write_bytes(path.read_bytes().replace(grey, mosaic))


def test_sid_follows_its_list_less_the_misaligned_scenes(tmp_path):
    lines = []
    for number in (10003, 10034):
        short, long = f"./Sony/short/{number}_00_0.1s.ARW", f"./Sony/long/{number}_00_10s.ARW"
        write_dng(tmp_path / short, 140)
        write_dng(tmp_path / long, 14027)
        lines.append(f"{short} {long} ISO200 F9\r\n")
    (tmp_path / "Sony_test_list.txt").write_text("\ufeff" + "".join(lines) + "\n")
    (pair,) = read_splits(tmp_path).test
    low, high = pair.load()
    assert (pair.name, low.dtype) == ("10003_00_0.1s.ARW", np.uint16)
    assert high.mean() / 65535 == pytest.approx(0.5, abs=0.01)  # sRGB's code for 21.4% of white.
    assert low.mean() / 65535 == pytest.approx(12.92 * 140 / 65535, abs=0.002)
    (tmp_path / "Sony/long/10003_00_10s.ARW").unlink()
    with pytest.raises(UserError, match=r"missing: .*10003_00_10s"):
        read_splits(tmp_path)


def test_sids_real_list(real_data, tmp_path):
    text = shutil.copy(real_data / "sid_lists/Sony_test_list.txt", tmp_path)
    with open(text) as lines:
        for name in {name for line in lines for name in line.split()[:2]}:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
    assert len({pair.name[:5] for pair in read_splits(tmp_path).test}) == 50 - 3


def test_eld_takes_the_nearest_reference(tmp_path):
    for number in range(1, 17):
        write_dng(tmp_path / f"SonyA7S2/scene-1/IMG_{number:04}.ARW", 10 * number)
    levels = [[round(x.mean() / 129.2) for x in pair.load()] for pair in read_splits(tmp_path).test]
    assert levels == [[4, 6], [9, 11], [14, 16], [5, 6], [10, 11], [15, 16]]


def test_near_duplicates_are_held_out_together():
    thumbnails = np.stack([noisy(scene(16, 16, n // 3) * (1 - n % 3 / 4), 2, n) for n in range(30)])
    held = scenes.hold_out(scenes.group_scenes(thumbnails / 255), 0.2).reshape(10, 3)
    assert held.sum() == 6
    assert (held.all(axis=1) == held.any(axis=1)).all()


def test_a_shared_reference_is_stored_once_and_held_out_whole(tmp_path):
    for n in range(6):  # Black references correlate with nothing, not even themselves.
        save(tmp_path / f"clear/{n}.png", scene(16, 16 + n, n) * np.uint8(n % 2))
        for k in range(4):
            save(tmp_path / f"hazy/{n}_{k}.png", hazy(16, 16 + n, n) + k)
    store = PairStore(tmp_path, 16)
    images = [store.images(index) for index in store.add(read_splits(tmp_path).train)]
    assert [len({both[side].ctypes.data for both in images}) for side in (0, 1)] == [24, 6]
    held = load(tmp_path, tmp_path, data_validation_fraction=0.4).validation
    assert [*collections.Counter(pair.name[0] for pair in held).values()] == [4, 4, 4]


def flat(batch):
    return np.concatenate(
        [x.reshape(len(x), -1) for x in (*batch.input, batch.window, batch.seed)], 1
    )


def test_the_stream_resumes_and_shards_exactly(dark_pairs, tmp_path):
    data = load(dark_pairs, tmp_path, data_crop=64, data_rotations=True)  # Larger than the images.
    unbroken = [flat(batch) for batch in itertools.islice(data.batches(0, 0, 1), 4)]
    assert (flat(next(data.batches(3, 0, 1))) == unbroken[3]).all()
    assert (np.vstack([flat(next(data.batches(2, h, 2))) for h in (0, 1)]) == unbroken[2]).all()
    assert (unbroken[0] != unbroken[1]).any()


def test_windows_say_where_crops_lie_in_their_overviews(tmp_path):
    y, x = np.mgrid[:160, :240]
    for n in range(3):
        ramp = np.dstack([y * 1.5, x, 0 * x + 50 * n]).astype(np.uint8)
        save(tmp_path / f"low/{n}.png", ramp)
        save(tmp_path / f"high/{n}.png", 255 - ramp)
    data = load(
        tmp_path, tmp_path, data_crop=32, data_rotations=True, data_zoom=0.5, train_batch_size=30
    )
    batch = next(data.batches(0, 0, 1))
    assert error(batch.input.crop, 1 - batch.target.crop).max() < 1e-6
    rows, columns = (
        (np.array(c) * batch.input.overview.shape[1]).astype(int)
        for c in pixel_centres(batch.window, 32, 32)
    )
    for crop, small, at_y, at_x in zip(*batch.input, rows, columns, strict=True):
        assert error(crop, small[at_y][:, at_x]).max() < 5.5 / 255
    assert np.unique(batch.input.crop[:, 0, 0, 2], return_counts=True)[1].tolist() == [10] * 3


def test_tfds_gives_what_the_folder_gives(tmp_path):
    root = write_pairs(tmp_path / "pairs", 12)
    settings = {"data_tfds": "paired_folder", "data_tfds_dir": str(tmp_path / "tfds")}
    expected = load(root, tmp_path).fingerprint
    assert load(root, tmp_path, **settings).fingerprint == expected
    assert load("", tmp_path, **settings).fingerprint == expected
    write_pairs(root, 13)
    with pytest.raises(UserError, match="prepared from other files"):
        load(root, tmp_path, **settings)


@pytest.mark.parametrize(
    ("builder", "count", "sizes"),
    [
        ("o_haze", 45, [35, 5, 5]),
        ("dense_haze", 55, [45, 5, 5]),
        ("nh_haze20", 55, [45, 5, 5]),
        ("nh_haze21", 25, [20, 0, 5]),
        ("nh_haze23", 40, [35, 0, 5]),
    ],
)
def test_haze_builders_have_the_papers_splits(tmp_path, builder, count, sizes):
    from input_pipeline.builders import tfds_splits

    root = haze_set(tmp_path / "download", count)
    splits = tfds_splits(builder, manual_dir=str(root), data_dir=str(tmp_path / "tfds"))
    assert [len(split) for split in splits] == sizes
    assert [pair.load()[0].max() for pair in splits.test] == list(range(count - 4, count + 1))


def test_planted_gammas_are_recovered():
    target = [Pair(str(n), lambda n=n: (hazy(seed=n), scene(seed=n))) for n in range(3)]
    planted = np.array([[0.7, 1.0, 1.4], [1.3, 0.8, 1.1]])
    source = [alignment.aligned(pair, 1 / planted) for pair in target]
    histograms = alignment.histograms(source), alignment.histograms(target)
    assert error(alignment.fit_gammas(*histograms), planted).max() < 0.01
    assert np.ptp(alignment.fit_gammas(*histograms, "grey"), axis=1).max() == 0
    assert alignment.gamma_correct(np.full((1, 1, 3), 64, np.uint8), [2, 1, 0.5]).tolist() == [
        [[128, 64, 16]]
    ]


def test_align_matches_means_on_training_images_only(limpid, tmp_path):
    source = write_pairs(tmp_path / "source/train", 3).parent
    target = write_pairs(tmp_path / "target/train", 4, hazy).parent
    write_pairs(target / "test", 2)
    assert limpid("align", source, "--to", target, "-o", tmp_path / "out")[0] == 0
    for ours, theirs in [("hazy", "low"), ("GT", "high")]:
        means = [
            np.mean([Image.open(path) for path in folder.iterdir()], axis=(0, 1, 2))
            for folder in (tmp_path / "out/train" / ours, target / "train" / theirs)
        ]
        assert error(*means).max() < 0.5
    assert min(json.loads((tmp_path / "out/gammas.json").read_text())["hazy"]["gamma"]) > 2
    assert Image.open(tmp_path / "out/histograms.png").width > 500


@pytest.mark.parametrize(("mode", "darkest"), [("rgb", (0.55, 1)), ("none", (0, 0.1))])
def test_extra_sets_are_aligned_in_the_stream(dark_pairs, tmp_path, mode, darkest):
    main = write_pairs(tmp_path / "main", 4, hazy)
    data = load(main, tmp_path, data_extra=str(dark_pairs), data_align=mode, train_batch_size=16)
    levels = next(data.batches(0, 0, 1)).input.overview.mean(axis=(1, 2, 3))
    assert darkest[0] < levels.min() < darkest[1]


def write_brackets(root, scenes):
    for number in range(1, scenes + 1):
        save(root / f"Label/{number}.PNG", scene(48, 64, 100 + number))
        for frame in (1, 2, 3):
            save(root / f"{number}/{frame}.png", np.full((48, 64, 3), 100 + frame, np.uint8))
    return root


def test_sices_layout_gives_each_frame_its_scenes_reference(tmp_path):
    pairs = read_splits(write_brackets(tmp_path, 11)).train
    assert len(pairs) == 33
    for pair in pairs:
        assert (pair.load()[1] == scene(48, 64, 100 + int(pair.name.split("/")[0]))).all()
    (tmp_path / "Label/7.PNG").unlink()
    with pytest.raises(UserError, match=r"no partner .*7/1.png"):
        read_splits(tmp_path)


def test_a_mix_follows_its_shares_and_each_set_has_its_own_validation(dark_pairs, tmp_path):
    brackets = write_brackets(tmp_path / "brackets", 10)
    clean = save(tmp_path / "clean/a.png", scene()).parent
    data = load(
        dark_pairs, tmp_path, data_mix=str(brackets), data_mix_shares="1,3",
        data_clean=str(clean), data_clean_share=0.2, train_batch_size=200,
    )  # fmt: skip
    batch = next(data.batches(0, 0, 1))
    from_brackets = batch.input.overview.std(axis=(1, 2, 3)) < 1e-3
    assert [from_brackets.mean(), 1 - batch.paired.mean()] == pytest.approx([0.6, 0.2], abs=0.04)
    assert (batch.input.crop == batch.target.crop)[~batch.paired].all()
    assert [pair.source for pair in data.validation] == [0, 1, 1, 1]
    scores = validate(lambda image: image, data.validation).scores
    assert scores["psnr"] == pytest.approx((scores["psnr_0"] + scores["psnr_1"]) / 2)


def test_lol_is_used_whole_when_nothing_is_held_out(tmp_path):
    for name in (*layouts._LOL_VALIDATION.split(), "2"):
        for side in ("low", "high"):
            save(tmp_path / f"our485/{side}/{name}.png", scene(16, 16))
    assert len(load(tmp_path, tmp_path).validation) == 47
    assert not load(tmp_path, tmp_path, data_validation_fraction=0.0).validation


def test_layers_follow_a_skyline_and_screens_drop_the_fault():
    photo = noisy(scene(300, 400) * 0.5, 6)
    sky = np.arange(300)[:, None] < np.repeat([60, 140, 90, 120], 100)
    photo[sky] = (150, 190, 240)
    near, found, _ = np.moveaxis(guess_layers(photo) / 255, -1, 0)
    assert ((found > 0.5) == sky).mean() > 0.98
    assert near[sky].mean() < 0.05 < 0.8 < near[-20:].mean()
    cup = skimage.data.coffee()
    clear, veiled, dim = (overview(x, 64) for x in (cup, cup // 2 + 120, cup // 8))
    assert [is_clear(clear), is_clear(veiled), is_lit(clear), is_lit(dim)] == [True, False] * 2
