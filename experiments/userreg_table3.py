"""Table 3 of the UserReg paper."""

from experiments.runner.protocols import Protocol
from experiments.runner.tables import Table

NOT_IN_THE_PAPER = dict.fromkeys(["globalmean", "biases", "bayesianmf", "userreg-bayes"])

PRINTED = {
    "filmtrust": {
        "pmf": 0.968,
        "biasedmf": 0.804,
        "svd++": 0.802,
        "rste": 0.835,
        "soreg": 0.838,
        "trustsvd": 0.789,
        "trustmf": 0.819,
        "userreg": 0.798,
    },
    "yelp": {
        "pmf": 1.482,
        "biasedmf": 1.096,
        "svd++": 1.097,
        "hetemf": 1.280,
        "semrec": 1.177,
        "dsr": 1.201,
        "herec": 1.112,
        "userreg": 1.041,
    },
}

EXPERIMENT = Table(
    name="userreg_table3",
    title="UserReg, Table 3: FilmTrust and Yelp",
    description="Each run has its own random split, which all models share. The paper copied its "
    "rows for the social and meta-path models from other papers; here all are run, those without "
    "biases with the papers' penalties towards 0 (centred=False). The last four "
    "rows of each block are not in the paper.",
    blocks={Protocol(name, "80/20"): rows | NOT_IN_THE_PAPER for name, rows in PRINTED.items()},
    metrics=["rmse"],
    digits=3,
    proposed=["userreg", "userreg-bayes"],
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
