"""Table 1 of the UserReg paper."""

from experiments.runner.statistics import Statistics

EXPERIMENT = Statistics(
    name="userreg_table1",
    title="UserReg, Table 1: the data sets",
    description="For ML-1M the paper prints the largest film ID, and not the number of rated "
    "films. For FilmTrust it counts lines, three of which repeat a pair. Yelp's 198,379 has two "
    "digits swapped.",
    printed={
        "ml-100k": (943, 1_682, 100_000, 0.0631),
        "ml-1m": (6_040, 3_952, 1_000_209, 0.0419),
        "filmtrust": (1_508, 2_071, 35_497, 0.0114),
        "yelp": (16_239, 14_284, 198_379, 0.0008),
    },
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
