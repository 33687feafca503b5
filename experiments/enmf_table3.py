"""Table 3 of the ENMF paper."""

from dataclasses import dataclass

from enmf import registry
from experiments.runner.cells import frame_of, model_title
from experiments.runner.documents import Grid
from experiments.runner.experiment import Experiment, Job

MODELS = ("mostpopular", "itemknn", "bpr", "wmf", "expomf", "gmf", "ncf", "convncf", "enmf-a")
NOT_IN_THE_PAPER = ("enmf-ls", "ease", "ials")
NEURAL = {"ProductNetwork", "ConvNCF", "ENMF"}
WHOLE_DATA = {"WholeDataModel", "ExpoMF", "EASE"}
"""The classes that, with their subclasses, have each trait."""
TRAITS = {"top_n": "Top-N", "neural": "Neural", "whole_data": "Whole-data-based"}


@dataclass(frozen=True, kw_only=True)
class Characteristics(Experiment):
    def produce(self, job: Job) -> None:
        rows, lines = [], []
        for model in job.models(MODELS + NOT_IN_THE_PAPER, "ranking"):
            bases = {base.__name__ for base in registry.model_class(model).__mro__}
            has = True, bool(bases & NEURAL), bool(bases & WHOLE_DATA)
            lines.append([model_title(model), *("yes" if one else "no" for one in has)])
            rows += [
                {"model": model, "metric": trait, "value": int(one)}
                for trait, one in zip(TRAITS, has, strict=True)
            ]
        job.write_table(frame_of(rows), [Grid("", ["Model", *TRAITS.values()], lines)])


EXPERIMENT = Characteristics(
    name="enmf_table3",
    title="ENMF, Table 3: the methods",
    description="Read from the models' classes. A neural model has a learned layer above its "
    "factors; a whole-data-based one fits every missing pair instead of a sample.",
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
