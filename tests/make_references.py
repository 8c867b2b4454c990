"""Run by a Python that has PyTorch, timm and piq: writes their outputs to the folder given."""

import sys
from pathlib import Path

import numpy as np
import piq
import timm
import torch
from pictures import metric_cases, scene
from safetensors.torch import save_file

folder = Path(sys.argv[1])
torch.set_grad_enabled(False)
torch.manual_seed(0)
outputs = {}


def tensor(image):
    return torch.from_numpy(image).permute(2, 0, 1)[None] / 255


def record_stages(name, model, sizes):
    for height, width in sizes:
        x = model.eval().patch_embed(tensor(scene(height, width)))
        for index, stage in enumerate(model.layers):
            x = stage(x)
            outputs[f"{name}_{height}x{width}_{index}"] = x.numpy()


v1 = timm.create_model("swin_tiny_patch4_window7_224.ms_in1k", True, strict_img_size=False)
record_stages("v1", v1, [(224, 224), (256, 352)])

v2 = timm.create_model("swinv2_tiny_window8_256", strict_img_size=False)
for parameter in v2.parameters():  # timm starts the norms at zero, which would hide every block.
    parameter.add_(torch.randn_like(parameter) * (0.3 if parameter.squeeze().ndim <= 1 else 0.02))
save_file({k: v.contiguous() for k, v in v2.state_dict().items()}, folder / "v2.safetensors")
record_stages("v2", v2, [(256, 256), (288, 416)])

x = tensor(scene(64, 80))
for index, layer in enumerate(timm.create_model("vgg16.tv_in1k", True).features[:16]):
    x = layer(x)
    if index in (3, 8, 15):
        outputs[f"vgg_{index}"] = x.permute(0, 2, 3, 1).numpy().copy()

cases = [(tensor(a).double(), tensor(b).double()) for a, b in metric_cases()]
outputs["fsim"] = [piq.fsim(a, b).item() for a, b in cases]
outputs["gmsd"] = [piq.gmsd(a, b).item() for a, b in cases]
outputs["ms_ssim"] = [piq.multi_scale_ssim(a, b).item() for a, b in cases]
np.savez(folder / "outputs.npz", **outputs)
