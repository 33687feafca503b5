import pytest

import enmf
from tests.attributes import catalogue
from tests.small import DIM


@pytest.fixture(scope="package")
def log():
    log = enmf.Interactions.from_frame(catalogue.orders())
    return log.with_side(catalogue.people(), catalogue.products())


@pytest.fixture(scope="package")
def models(log):
    """A hybrid with a blend, one with too few users for that, plain ENMF and a rating model."""
    few = log.take(log.user_codes < 40).without_idle_ids()
    found = {
        "blend": (enmf.HybridENMF(dim=DIM), log),
        "plain": (enmf.HybridENMF(dim=DIM), few),
        "enmf-ls": (enmf.LeastSquaresENMF(dim=DIM), log),
        "bayes": (enmf.create("userreg-bayes", dim=DIM, history_dim=DIM, epochs=25), log),
    }
    for model, data in found.values():
        model.fit(data, verbose=0)
    assert len(found["blend"][0].signal_shares) > 1 == len(found["plain"][0].signal_shares)
    return {name: model for name, (model, _) in found.items()}


@pytest.fixture(scope="package")
def files(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, model in models.items():
        model.save(folder / f"{name}.keras")
    return {name: folder / f"{name}.keras" for name in models}
