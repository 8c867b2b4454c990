"""Training for low light."""

from limpid_jax import losses  # noqa: F401  (It registers them.)
from limpid_jax.synthesis import diversify
from restore_jax.training.batch import Batch
from restore_jax.training.task import Task


class LimpidTask(Task):
    """Eq. 16 is the recipe's weighted sum of losses, so only the synthetic pairs are its own."""

    def synthesise(self, batch: Batch) -> Batch:
        return diversify(batch, self.config.synthesis)
