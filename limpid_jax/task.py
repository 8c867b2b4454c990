"""Training LIMPID."""

import jax
from ml_collections import ConfigDict

from limpid_jax import losses
from limpid_jax.model import build_model
from limpid_jax.synthesis import diversify
from restore_jax.imaging.types import Images, Scalar, Tree
from restore_jax.training.batch import Batch
from restore_jax.training.losses import dissimilarity, need_error, reconstruction
from restore_jax.training.settings import check_choices, check_multiple
from restore_jax.training.task import Task


class LimpidTask(Task):
    """Eq. 16, plus the recommended recipe's terms where they have a weight."""

    def __init__(self, config: ConfigDict) -> None:
        check_choices(
            config.model,
            network=("paper", "context", "shallow"),
            combine=("compose", "add"),
            fusion=("pyramid", "adaptive", "none"),
        )
        check_multiple("data.crop", config.data.crop, 16)
        check_multiple("model.overview", config.model.overview, 16)
        super().__init__(config, build_model(config.model, dtype=config.train.dtype))

    def losses(self, params: Tree, constants: Tree, batch: Batch) -> dict[str, Scalar]:
        if any(self.config.synthesis.values()) or self.config.data.clean:
            batch = diversify(batch, self.config.synthesis)

        def forward(params: Tree) -> tuple[Tree, Images, Images]:
            model = self.model.bind({"params": params})
            plan = model.plan(batch.input.overview)
            crop = model.render(plan, batch.input.crop, batch.window)
            return plan, crop, model.tone_map(plan, batch.input.overview)

        run = jax.checkpoint(forward) if self.config.train.remat else forward
        plan, result, toned = run(params["model"])
        target = batch.target
        return self.weighted(
            reconstruction=lambda: reconstruction(result, target.crop),
            spatial=lambda: losses.spatial_consistency(result, target.crop),
            smoothness=lambda: losses.illumination_smoothness(plan.curves),
            need=lambda: need_error(plan.need, batch.input.overview, target.overview),
            ssim=lambda: dissimilarity(result, target.crop),
            overview=lambda: reconstruction(toned, target.overview),
        )
