"""Remakes references.npz: what timm, piq, lpips, MMagic, OpenCV and PyTorch give on seeded inputs.

    python -m venv /tmp/references && . /tmp/references/bin/activate
    pip install -r tests/references.txt && pip install --no-deps -r tests/parameters.txt
    python tests/make_references.py

It downloads two checkpoints. The file holds outputs only, and no one's parameters.
"""

import importlib.metadata
import io
import json
import runpy
import sys
from pathlib import Path
from unittest import mock

import cv2
import lpips
import numpy as np
import piq
import reference_cases as cases
import timm
import torch
from pictures import metric_cases, scene

torch.set_grad_enabled(False)
outputs, shapes = {}, {}


def tensor(image):
    return torch.from_numpy(image.copy()).permute(2, 0, 1)[None] / 255


def seed(label, parameters):
    shapes[label] = {name: list(parameter.shape) for name, parameter in parameters.items()}
    for name, parameter in parameters.items():
        parameter.copy_(torch.from_numpy(cases.seeded_tensor(name, parameter.shape)))


def swin():
    v1 = timm.create_model("swin_tiny_patch4_window7_224.ms_in1k", True, strict_img_size=False)
    v2 = timm.create_model("swinv2_tiny_window8_256", strict_img_size=False)
    seed("v2", dict(v2.named_parameters()))
    for version, (height, width) in cases.SWIN_CASES:
        model = {"v1": v1, "v2": v2}[version].eval()
        x = model.patch_embed(tensor(scene(height, width)))
        stages = [cases.sample((x := stage(x)).numpy()) for stage in model.layers]
        outputs[f"{version}_{height}x{width}"] = stages


def perceptual():
    vgg = timm.create_model("vgg16.tv_in1k", True).features
    stages = (vgg[:end](tensor(scene(64, 80))) for end in (4, 9, 16))
    outputs["vgg"] = [cases.sample(x.permute(0, 2, 3, 1).numpy()) for x in stages]

    def distances(metric):
        return [metric(*map(tensor, pair), normalize=True).item() for pair in cases.lpips_cases()]

    for net in ("vgg", "alex"):
        metric = lpips.LPIPS(net=net, pnet_rand=True, verbose=False)
        trunk = {name.partition(".")[2]: p for name, p in metric.net.named_parameters()}
        if net == "vgg":
            for name, parameter in vgg.named_parameters():
                trunk[name].copy_(parameter)
            outputs["lpips_published"] = distances(metric)
        layers = {name: p for name, p in metric.named_parameters() if name.startswith("lin")}
        seed(f"lpips_{net}", {f"features.{name}": p for name, p in trunk.items()} | layers)
        outputs[f"lpips_{net}"] = distances(metric)


def fidelity():
    pairs = [(tensor(a).double(), tensor(b).double()) for a, b in metric_cases()]
    for name, metric in {
        "fsim": piq.fsim,
        "gmsd": piq.gmsd,
        "ms_ssim": piq.multi_scale_ssim,
    }.items():
        outputs[name] = [metric(a, b).item() for a, b in pairs]
    outputs["clahe"] = [cases.sample(cv2.createCLAHE(2).apply(x)) for x in cases.clahe_cases()]


def naturalness():
    """MMagic's port of the MATLAB release is plain NumPy, so its framework is stood in for."""
    root = importlib.metadata.distribution("mmagic").locate_file("mmagic")
    framework = mock.MagicMock(BaseTransform=object, BaseSampleWiseMetric=object)
    framework.TRANSFORMS.register_module = lambda: lambda transform: transform
    names = "mmcv mmcv.transforms mmagic mmagic.registry mmagic.utils mmagic.datasets.transforms"
    stand_ins = dict.fromkeys([*names.split(), "mmagic.base_sample_wise_metric"], framework)
    with mock.patch.dict(sys.modules, stand_ins):
        resizing = runpy.run_path(root / "datasets/transforms/matlab_like_resize.py")
        framework.MATLABLikeResize = resizing["MATLABLikeResize"]
        core = runpy.run_path(root / "evaluation/metrics/niqe.py", run_name="mmagic.niqe")[
            "niqe_core"
        ]
    published = np.load(root / "evaluation/metrics/niqe_pris_params.npz")
    greys = [np.round(x @ [0.298936021, 0.587043074, 0.114020904]) for x in cases.niqe_cases()]
    for name, pristine in {
        "niqe": cases.seeded_pristine(),
        "niqe_published": (published["mu_pris_param"], published["cov_pris_param"]),
    }.items():
        outputs[name] = [
            np.squeeze(core(x, *pristine, published["gaussian_window"])) for x in greys
        ]


def checkpoints():
    whole = torch.arange(24.0).reshape(2, 3, 4)
    for name, zipped in {"torch_zip": True, "torch_stream": False}.items():
        file = io.BytesIO()
        state = {"whole": whole, "view": whole[1].T, "other": -whole[0, 0]}
        torch.save(state, file, _use_new_zipfile_serialization=zipped)
        outputs[name] = np.frombuffer(file.getvalue(), np.uint8)


for record in (swin, perceptual, fidelity, naturalness, checkpoints):
    record()
np.savez_compressed(
    Path(__file__).with_name("references.npz"), shapes=json.dumps(shapes), **outputs
)
