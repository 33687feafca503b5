import pytest

import enmf
from tests.hybrid.shop import shop
from tests.small import DIM


@pytest.fixture(scope="package")
def events():
    return shop()


@pytest.fixture(scope="package")
def parts(events):
    return enmf.Interactions.from_frame(events).split_last("basket")


@pytest.fixture(scope="package")
def model(parts):
    model = enmf.HybridENMF(dim=DIM, holdout="basket")
    model.fit(parts[0], verbose=0)
    return model
