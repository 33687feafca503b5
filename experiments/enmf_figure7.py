"""Figure 7 of the ENMF paper."""

from experiments.runner.figures import Sweep

EXPERIMENT = Sweep(
    name="enmf_figure7",
    title="ENMF, Figure 7: accuracy against the weight of missing data",
    models=["wmf", "enmf-u", "enmf-i", "enmf-a", "enmf-ls"],
    setting="negative_weight",
    values=[0.005, 0.01, 0.05, 0.1, 0.2, 0.5, 1.0],
    x_label="Negative weight c0",
    log_x=True,
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
