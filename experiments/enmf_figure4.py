"""Figure 4 of the ENMF paper."""

from experiments.runner.figures import Sweep

EXPERIMENT = Sweep(
    name="enmf_figure4",
    title="ENMF, Figure 4: the time of an epoch against the embedding size",
    description="The median of three epochs, after one that is not counted.",
    models=["gmf", "enmf-original", "enmf-u", "enmf-i", "enmf-a"],
    setting="dim",
    values=[8, 16, 32, 64],
    x_label="Embedding size d",
    log_x=True,
    fixed={"epochs": 4},
    timed=True,
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
