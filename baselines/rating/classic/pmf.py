"""PMF: factors alone."""

from enmf.core.rating.alternating import AlternatingModel
from enmf.core.settings import Range, setting


class PMF(AlternatingModel):
    """Probabilistic matrix factorisation (Salakhutdinov and Mnih, 2007), as LibRec has it.

    It predicts p_u . q_i, with no mean, no biases and no sigmoid, and has BiasedMF's penalties on
    the vectors. Ratings are divided by their spread but not centred, so unlike the other models
    it depends on where the scale's zero lies.

    Deviations: it is solved by alternating least squares, and a user or item without ratings gets
    the known biases, where LibRec's predicts about 0.
    """

    penalty: float = setting(None, at_least=0, search=Range(0.01, 10.0, log=True))

    biased = False
    bias_penalty = item_bias_penalty = 1.0

    def default_penalties(self) -> tuple[float, float]:
        # A global penalty would pull those with few ratings to 0, far from the mean.
        seen = self.data.seen
        return 0.0, round(min(0.2, 0.07 + 1.2 * sum(seen.shape) / len(seen)), 3)

    def initialize(self) -> None:
        super().initialize()
        self.start_without_biases(-self.origin())

    def origin(self) -> float:
        return self.scale.standardise(0.0)
