"""Figure 8 of the ENMF paper."""

from experiments.runner.figures import Sweep

EXPERIMENT = Sweep(
    name="enmf_figure8",
    title="ENMF, Figure 8: accuracy against the popularity exponent",
    description="The weights of Eq. 6 are scaled to a mean of c0, so that x = 0 is uniform.",
    models=["enmf-u", "enmf-i", "enmf-a", "enmf-ls"],
    setting="popularity_exponent",
    values=[0.0, 0.2, 0.4, 0.6, 0.8, 1.0],
    x_label="Popularity exponent x",
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
