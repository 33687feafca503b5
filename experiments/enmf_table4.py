"""Table 4 of the ENMF paper."""

import pandas as pd

from experiments.runner.protocols import ENMF, ENMF_BY_TIME
from experiments.runner.tables import Table

METRICS = [f"{metric}@{k}" for metric in ("hr", "ndcg") for k in (50, 100, 200)]
PROPOSED = ("enmf-u", "enmf-i", "enmf-a", "enmf-ls", "enmf-hybrid")
NOT_IN_THE_PAPER = dict.fromkeys(["enmf-ls", "enmf-hybrid", "ease", "ials"])

PRINTED = {
    "ciao": {
        "mostpopular": (0.1047, 0.1384, 0.1776, 0.0396, 0.0452, 0.0506),
        "itemknn": (0.1453, 0.1884, 0.2468, 0.0497, 0.0581, 0.0668),
        "bpr": (0.1531, 0.1930, 0.2558, 0.0517, 0.0598, 0.0685),
        "wmf": (0.1587, 0.2011, 0.2608, 0.0562, 0.0631, 0.0714),
        "expomf": (0.1602, 0.1994, 0.2613, 0.0569, 0.0626, 0.0709),
        "gmf": (0.1668, 0.2103, 0.2674, 0.0633, 0.0687, 0.0752),
        "ncf": (0.1651, 0.2108, 0.2712, 0.0629, 0.0695, 0.0764),
        "convncf": (0.1682, 0.2237, 0.2741, 0.0641, 0.0714, 0.0787),
        "enmf-u": (0.1750, 0.2296, 0.2945, 0.0651, 0.0741, 0.0830),
        "enmf-i": (0.1749, 0.2311, 0.2946, 0.0643, 0.0734, 0.0823),
        "enmf-a": (0.1757, 0.2331, 0.3015, 0.0662, 0.0753, 0.0850),
    },
    "epinions": {
        "mostpopular": (0.0661, 0.1068, 0.1659, 0.0234, 0.0299, 0.0382),
        "itemknn": (0.1312, 0.2082, 0.2929, 0.0455, 0.0563, 0.0682),
        "bpr": (0.1708, 0.2338, 0.3007, 0.0548, 0.0646, 0.0747),
        "wmf": (0.1765, 0.2384, 0.3158, 0.0605, 0.0685, 0.0789),
        "expomf": (0.1784, 0.2368, 0.3064, 0.0602, 0.0691, 0.0781),
        "gmf": (0.1811, 0.2513, 0.3388, 0.0613, 0.0739, 0.0845),
        "ncf": (0.1816, 0.2534, 0.3442, 0.0621, 0.0750, 0.0869),
        "convncf": (0.1833, 0.2510, 0.3418, 0.0617, 0.0742, 0.0851),
        "enmf-u": (0.1893, 0.2647, 0.3523, 0.0639, 0.0761, 0.0883),
        "enmf-i": (0.1888, 0.2667, 0.3534, 0.0634, 0.0759, 0.0884),
        "enmf-a": (0.1911, 0.2688, 0.3546, 0.0648, 0.0773, 0.0893),
    },
    "ml-1m": {
        "mostpopular": (0.1842, 0.2099, 0.3382, 0.0441, 0.0481, 0.0659),
        "itemknn": (0.2101, 0.2889, 0.3918, 0.0598, 0.0724, 0.0867),
        "bpr": (0.2637, 0.4048, 0.5710, 0.0757, 0.0986, 0.1217),
        "wmf": (0.2924, 0.4378, 0.6040, 0.0909, 0.1073, 0.1324),
        "expomf": (0.2904, 0.4368, 0.5927, 0.0865, 0.1100, 0.1346),
        "gmf": (0.2847, 0.4226, 0.5847, 0.0821, 0.1086, 0.1289),
        "ncf": (0.2902, 0.4316, 0.6023, 0.0837, 0.1097, 0.1324),
        "convncf": (0.2943, 0.4403, 0.6017, 0.0872, 0.1112, 0.1333),
        "enmf-u": (0.3117, 0.4574, 0.6092, 0.0962, 0.1198, 0.1410),
        "enmf-i": (0.3105, 0.4576, 0.6107, 0.0956, 0.1194, 0.1398),
        "enmf-a": (0.3124, 0.4581, 0.6139, 0.0968, 0.1202, 0.1419),
    },
}


def relative_improvement(block: pd.DataFrame) -> dict[str, str]:
    """RI: by how much ENMF-A exceeds each baseline, as a mean over the metrics."""
    if "enmf-a" not in block["model"].to_numpy():
        return {}
    texts = []
    for column, form in (("value", "{:+.2%}"), ("paper", "({:+.2%})")):
        values = block.pivot(index="model", columns="metric", values=column)
        gains = (
            (values.loc["enmf-a"] / values - 1).mean(axis=1).drop(list(PROPOSED), errors="ignore")
        )
        texts.append(gains.map(form.format).where(gains.notna(), "-" if column == "value" else ""))
    return {model: f"{text} {texts[1][model]}".strip() for model, text in texts[0].items()}


EXPERIMENT = Table(
    name="enmf_table4",
    title="ENMF, Table 4: top-k accuracy",
    description="One test item a user, ranked among all the items that the user has not seen. "
    "RI is ENMF-A's mean relative improvement over a baseline. ENMF-LS, HybridENMF, EASE and iALS "
    "are not in the paper. HybridENMF alone reads the times and attributes that a data set has. "
    "The repository's own results on ML-1M by time come from a copy in which the "
    "timestamps of users 3000 and up are stand-ins that keep each user's order.",
    blocks={one: PRINTED[one.dataset] | NOT_IN_THE_PAPER for one in (*ENMF, *ENMF_BY_TIME)},
    metrics=METRICS,
    proposed=PROPOSED,
    columns={"RI": relative_improvement},
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
