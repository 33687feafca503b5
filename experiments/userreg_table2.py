"""Table 2 of the UserReg paper."""

from experiments.runner.protocols import Protocol
from experiments.runner.tables import Table
from experiments.userreg_table3 import NOT_IN_THE_PAPER

# The paper's "80/20" column for ML-100K mixes random splits with the fixed u1 split. All nine of
# its models run on both, and each printed value stands in the block that it comes from.
_RANDOM = {"pmf": 0.918, "biasedmf": 0.917, "svd++": 0.914, "msda-cf": 0.904, "userreg": 0.906}
_U1 = {"grals": 0.945, "gc-mc": 0.910, "srgcnn": 0.929, "igmc": 0.905}
_MIXED = ("pmf", "biasedmf", "svd++", "grals", "msda-cf", "gc-mc", "srgcnn", "igmc", "userreg")

PRINTED: dict[Protocol, dict[str, float | None]] = {
    Protocol("ml-100k", "90/10"): {
        "pmf": 0.909,
        "biasedmf": 0.908,
        "svd++": 0.903,
        "nnmf": 0.907,
        "autosvd": 0.901,
        "autosvd++": 0.904,
        "nfm": 0.910,
        "graphrec": 0.898,
        "userreg": 0.901,
    },
    Protocol("ml-100k", "80/20"): {model: _RANDOM.get(model) for model in _MIXED},
    Protocol("ml-100k", "u1"): {model: _U1.get(model) for model in _MIXED},
    Protocol("ml-1m", "90/10"): {
        "pmf": 0.871,
        "biasedmf": 0.851,
        "svd++": 0.850,
        "nnmf": 0.846,
        "i-autorec": 0.831,
        "cf-nade": 0.829,
        "autosvd": 0.864,
        "autosvd++": 0.848,
        "nfm": 0.858,
        "gc-mc": 0.832,
        "graphrec": 0.845,
        "igmc": 0.857,
        "userreg": 0.845,
    },
    Protocol("ml-1m", "50/50"): {
        "pmf": 0.879,
        "biasedmf": 0.876,
        "svd++": 0.874,
        "autosvd": 0.877,
        "autosvd++": 0.875,
        "nfm": 0.881,
        "graphrec": 0.862,
        "userreg": 0.872,
    },
}

_WITH_CONTENT = dict.fromkeys(["autosvd", "autosvd++", "grals", "msda-cf", "srgcnn"], "yes")

EXPERIMENT = Table(
    name="userreg_table2",
    title="UserReg, Table 2: MovieLens",
    description="Each run has its own random split, which all models share; on u1 only the "
    "models' seeds differ. The paper copied its rows for the neural and graph models from other "
    "papers. Those of GRALS, GC-MC, sRGCNN and IGMC in its 80/20 column come from the fixed u1 "
    "split, and stand in that block. The last four rows of each block are not in the paper. "
    "A published schedule is one run, on the first run's split, without the reduction in the note.",
    blocks={protocol: rows | NOT_IN_THE_PAPER for protocol, rows in PRINTED.items()},
    metrics=["rmse"],
    in_full={
        Protocol("ml-100k", "u1"): ["srgcnn", "igmc"],
        Protocol("ml-1m", "90/10"): ["nnmf", "gc-mc"],
    },
    digits=3,
    proposed=["userreg", "userreg-bayes"],
    columns={"Attributes": lambda block: _WITH_CONTENT},
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
