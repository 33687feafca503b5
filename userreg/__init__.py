"""UserReg and its Bayesian form. TensorFlow is imported when first needed."""

from typing import TYPE_CHECKING

from enmf.registry import package_names

if TYPE_CHECKING:
    from userreg.bayesian import BayesianUserReg as BayesianUserReg
    from userreg.model import UserReg as UserReg

__all__, __getattr__ = package_names(__name__)
