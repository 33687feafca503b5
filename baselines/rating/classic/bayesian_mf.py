"""BayesianMF: BiasedMF by Gibbs sampling."""

from enmf.core.rating.gibbs import GibbsModel


class BayesianMF(GibbsModel):
    """Bayesian matrix factorisation with biases, the baseline of Rendle, Zhang and Koren (2019).

    It has no penalty to tune: the mean and precision of users' rows, and of items', are drawn
    with them. Its settings and `predict_interval` are BayesianUserReg's.

    Deviation: a row is drawn whole, under a full precision matrix as in Salakhutdinov and Mnih
    (2008), where libFM draws one number at a time under a diagonal one.
    """
