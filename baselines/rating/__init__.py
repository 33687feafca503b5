"""The rating models that UserReg is compared with."""

from enmf.registry import package_names

__all__, __getattr__ = package_names(__name__)
