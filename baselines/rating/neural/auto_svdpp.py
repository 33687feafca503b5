"""AutoSVD++: AutoSVD's items with SVD++'s users."""

from baselines.rating.classic.svdpp import SVDpp
from baselines.rating.neural.auto_svd import AutoSVD


class AutoSVDpp(AutoSVD, SVDpp):
    """AutoSVD++ (Zhang, Yao and Xu, 2017).

    It predicts mean + b_u + b_i + (v_i + beta * f_i) . (p_u + z_u), with AutoSVD's frozen codes
    f_i and SVD++'s implicit vector z_u. It has the settings and the deviations of both; with
    `beta=0` it is SVD++.
    """
