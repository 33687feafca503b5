"""Figure 9 of the ENMF paper."""

from experiments.runner.figures import Sweep

EXPERIMENT = Sweep(
    name="enmf_figure9",
    title="ENMF, Figure 9: accuracy against dropout",
    description="The axis is the paper's dropout ratio: the share kept, or 1 minus our setting.",
    models=["gmf", "convncf", "enmf-u", "enmf-i", "enmf-a", "enmf-ls"],
    setting="dropout",
    values=[0.1, 0.3, 0.5, 0.7, 0.9, 1.0],
    to_setting=lambda kept: round(1 - kept, 6),
    x_label="Share kept",
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
