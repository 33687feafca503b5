"""Table 2 of the ENMF paper."""

from experiments.runner.statistics import Statistics

EXPERIMENT = Statistics(
    name="enmf_table2",
    title="ENMF, Table 2: the data sets",
    printed={
        "ciao": (7_267, 11_211, 157_995, 0.0019),
        "epinions": (20_608, 23_585, 454_002, 0.0009),
        "ml-1m": (6_940, 3_706, 1_000_209, 0.0447),
    },
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
