"""BiasedMF: factors with user and item biases."""

from enmf.core.rating.alternating import AlternatingModel


class BiasedMF(AlternatingModel):
    """Matrix factorisation with biases (Koren, Bell and Volinsky, 2009).

    It predicts mean + b_u + b_i + p_u . q_i, and minimises the squared error plus the penalties.
    The paper descends the gradient rating by rating; alternating least squares reaches a minimum
    of the same objective in a few sweeps, with no learning rate.

    Args:
        dim: The number of factors.
        penalty: The weight of every vector's squared length, charged once.
        rating_penalty: The weight of every vector's and bias's, charged for each of its ratings,
            as code that descends rating by rating does. If only one of the two is given, the
            other is 0.
        bias_penalty: The weight of every squared bias, charged once.
        item_bias_penalty: Replaces `bias_penalty` for items.
    """
