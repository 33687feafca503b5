"""Figure 5 of the ENMF paper."""

from experiments.runner.figures import Curves

EXPERIMENT = Curves(
    name="enmf_figure5",
    title="ENMF, Figure 5: accuracy against the epoch",
    models=["gmf", "convncf", "enmf-u", "enmf-i", "enmf-a"],
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
