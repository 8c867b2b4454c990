"""The published full-resolution stream: slicing at every level of a pyramid (Section 3.3)."""

import flax.linen as nn

from restore_jax.imaging import bilateral, pyramid
from restore_jax.imaging.fusion import add_detail, fuse_level, gaussian_pyramid, laplacian
from restore_jax.imaging.types import Images, Window


class PyramidFusion(nn.Module):
    """Eq. 13 to 15 with one learned number per weight and level. One level means no fusion."""

    levels: int

    @nn.compact
    def __call__(self, grid: bilateral.Grid, crop: Images, window: Window) -> Images:
        enhanced = [
            bilateral.apply_grid(grid, level, window)
            for level in gaussian_pyramid(crop, self.levels)
        ]
        if self.levels == 1:
            return enhanced[0]
        half = nn.initializers.constant(0.5)  # Starts as the finest level alone.
        w_gh, w_gl = (self.param(name, half, (self.levels - 1,)) for name in ("w_gh", "w_gl"))
        fused = enhanced[-1]
        for level in reversed(range(self.levels - 1)):
            low = pyramid.upsample(fused)
            fused = fuse_level(enhanced[level], low, w_gh[level], w_gl[level])
        return add_detail(fused, laplacian(enhanced[0], low), self.param("w_l", half, ()))
