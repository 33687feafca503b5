"""What the social term of the ENMF paper's section 6.2 adds. The paper prints no result for it."""

from experiments.enmf_table4 import METRICS
from experiments.runner.protocols import ENMF, ENMF_BY_TIME
from experiments.runner.tables import Table

EXPERIMENT = Table(
    name="enmf_social",
    title="ENMF, section 6.2: with and without trust links",
    description="SocialENMF also fits who trusts whom (Eq. 18 to 20). The splits are Table 4's.",
    blocks={
        protocol: dict.fromkeys(["enmf-u", "enmf-social"])
        for protocol in (*ENMF, *ENMF_BY_TIME)
        if protocol.dataset != "ml-1m"
    },
    metrics=METRICS,
    proposed=["enmf-social"],
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
