"""Figure 6 of the ENMF paper."""

from experiments.runner.figures import Sweep

EXPERIMENT = Sweep(
    name="enmf_figure6",
    title="ENMF, Figure 6: accuracy against the embedding size",
    models=["gmf", "convncf", "enmf-u", "enmf-i", "enmf-a", "enmf-ls"],
    setting="dim",
    values=[8, 16, 32, 64],
    x_label="Embedding size d",
    log_x=True,
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
