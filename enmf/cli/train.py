"""enmf train [--data=clicks.csv] [--model=enmf-hybrid] [--out=model.keras]

Holds out some data, and prints the model's metrics on it beside simple baselines. With --out, it
then trains on all the data and saves that model. Without --data, it runs on generated data.
"""

import gc
import logging
import time
from functools import partial, reduce
from pathlib import Path
from typing import Any

from enmf import hparams, registry
from enmf.cli import cluster, inputs, loading, outputs, parts, report
from enmf.cli.evaluate import METRICS_HELP
from enmf.cli.options import Flags
from enmf.errors import InputError
from enmf.interactions import Interactions
from enmf.selection.baselines import share_of_repeats
from enmf.selection.splits import some_users

logger = logging.getLogger("enmf")


def define(flags: Flags) -> None:
    inputs.define_data(flags)
    flags.add_text("model", loading.MODEL_HELP, loading.DEFAULT_MODEL)
    flags.add_repeated("hparams", "The model's settings, as in dim=128,dropout=0.5.")
    flags.add_text("load", "A saved model to go on training, on its log and the rows added since.")
    flags.add_text("out", "Where to save the model: a name that ends in .keras.")
    flags.add_switch("force", "Replace --out even with a model that is clearly poor.")
    flags.add_switch(
        "refit", "--norefit saves the measured model, which lacks the test rows.", True
    )
    flags.add_paths("test", "A log to test on, instead of a part of --data.")
    flags.add_paths("validation", "A log for the curves and for --patience.")
    parts.define(flags)
    flags.add_list("metrics", METRICS_HELP)
    flags.add_count("epochs", "By default the model's own number.", least=0)
    flags.add_count("batch_size", "By default derived from the data.")
    flags.add_count("patience", "Stop after so many epochs without a better validation loss.")
    flags.add_count("seed", "For the split and the model.", 0, least=0)
    flags.add_text("logdir", "A folder for TensorBoard, and for the checkpoints of --resume.")
    flags.add_switch("resume", "With --logdir, the same command goes on after a kill.", True)
    report.define(flags)
    cluster.define(flags)
    inputs.define_reader(flags)


def main(flags: Flags) -> None:
    settings = _checked_settings(flags)
    replicas = cluster.join(flags)
    with cluster.watching(replicas):
        run = _Run(flags, replicas, settings)
        model, everything = run.measured_model()
        if everything is not None:
            del model
            gc.collect()  # A model refers to itself, and on a large log it holds gigabytes.
            model = run.final_model(everything)
        if flags.out:
            replicas.from_chief(lambda: model.save(flags.out))
        run.discard_checkpoints()
    if not replicas.is_chief:
        return
    if flags.out:
        logger.info("Saved %s", flags.out)
    if flags.data is None:
        _show_examples(model)
    elif not flags.out:
        logger.info("Nothing was saved: add --out=model.keras to keep the model")


def _checked_settings(flags: Flags) -> dict[str, Any]:
    """A new model's settings, after the checks that need no data and no other worker."""
    if not flags.out:
        flags.forbid(["force", "refit"], "without --out")
    parts.check(flags, "test", *["validation"] * (not flags.patience))
    outputs.check(flags, [".keras"])
    report.check(flags)
    if flags.load:
        flags.require("data")
        flags.forbid(["hparams"], "with --load: a saved model keeps its settings")
        flags.forbid(["periods"], "with --load: a saved model has learned the earlier ones")
        return {}
    settings = hparams.parse(",".join(filter(None, flags.hparams)))
    loading.check_name(flags.model)
    flags.forbid(list(settings.keys() & {"epochs", "batch_size"}), "when --hparams sets it too")
    registry.model_class(flags.model).check_settings(settings)
    return {"seed": flags.seed, **settings}


class _Run:
    """The one or two calls of `fit` that the command makes."""

    def __init__(self, flags: Flags, replicas: Any, settings: dict[str, Any]) -> None:
        self._flags, self._replicas, self._settings = flags, replicas, settings
        self._name: str = flags.model
        self._epochs: int | None = flags.epochs
        self._holdout: str = flags.holdout
        self._checkpoints: list[Any] = []

    def measured_model(self) -> tuple[Any, Interactions | None]:
        """The model of the training part, and the whole log if another is to learn from that."""
        from enmf.selection.assessment import Assessment

        flags, model = self._flags, self._starting_model()
        model.compile(metrics=flags.metrics)
        learned = model.data if flags.load else None
        log = inputs.read_data(flags, learned and learned.reading)
        files, names = parts.read_files(flags, log), report.item_names(flags, log.items)
        options = flags.values_of("exclude_seen", "seed")
        options |= {"users": report.MOST_USERS, "with_samples": bool(flags.report)}
        assessment = Assessment(self._name, model.metrics_names[1:], **options)
        measured = False
        for data in parts.for_training(flags, log, files, model.task, learned):
            if measured := len(data.test) > 0:
                self._holdout = data.kind
                model = model if flags.load else self._new_model()
                self.fit_watched(model, data)
                self._replicas.from_chief(partial(_assess, assessment, model, data))
        self._replicas.from_chief(lambda: self._judge(assessment, names))
        if flags.out and flags.refit:
            return model, reduce(Interactions.concat, files.values(), log)
        return model, None if measured else log

    def final_model(self, everything: Interactions) -> Any:
        model = self._starting_model() if self._flags.load else self._new_model()
        self.fit(model, everything, "all the data", self._epochs)
        return model

    def _new_model(self) -> Any:
        from enmf.selection.recipe import Recipe

        model = (
            Recipe.of(self._name).with_settings(self._settings).with_holdout(self._holdout).make()
        )
        model.compile(metrics=self._flags.metrics)
        return model

    def _starting_model(self) -> Any:
        flags = self._flags
        if flags.load:
            model = loading.load(flags, compile=True)
            self._name = registry.name_of(model)
        else:
            model = self._new_model()
        if "batch_size" not in model.declared:
            flags.forbid(["batch_size"], f"with {self._name}, which trains on all the data at once")
        return model

    def _judge(self, assessment: Any, names: dict[Any, str]) -> None:
        """Show the model beside its baselines. A doubtful model must not replace a saved one."""
        flags = self._flags
        doubt = (
            f"the model cannot be measured, as no {'new ' * bool(flags.load)}row can be held out"
        )
        if assessment.standings:
            report.show(assessment)
            report.show_cold_start(assessment.cold_start)
            doubt = assessment.doubt()
        if flags.report:
            report.write(flags, assessment, doubt, names)
        if doubt and flags.out and Path(flags.out).exists() and not flags.force:
            self.discard_checkpoints()
            raise InputError(f"{doubt}, so {flags.out} was kept; --force replaces it")
        if doubt:
            logger.warning("Warning: %s", doubt)

    def fit_watched(self, model: Any, data: parts.Parts) -> None:
        import keras

        from enmf.cli import monitoring

        flags, callbacks, watched = self._flags, [], data.validation
        if flags.patience and watched is None:
            raise InputError("--patience needs validation data, and too little is left for it")
        if flags.patience:
            stop = keras.callbacks.EarlyStopping(patience=flags.patience, restore_best_weights=True)
            callbacks.append(stop)
        if flags.logdir:
            # Curves choose nothing, so they may follow a held-out part. A test file stays unseen.
            if watched is None and not flags.test and _has_new_items(data):
                watched = data.test
            facts = [model.get_config(), flags.values_of("epochs", "batch_size", "patience")]
            facts += [data.train.checksum(), data.test.checksum(), model.epochs_trained]
            make = partial(monitoring.run_folder, flags.logdir, self._name, *facts)
            folder = Path(self._replicas.from_chief(lambda: str(make())))
            callbacks += monitoring.board_callbacks(folder, self._name)
            logger.info("Logging to %s; see `tensorboard --logdir=%s`", folder, flags.logdir)
        sample = (
            some_users(watched, report.MOST_USERS, flags.seed) if watched and callbacks else None
        )
        rows = f"{len(data.train):,} interactions"
        self.fit(model, data.train, rows, flags.epochs, callbacks=callbacks, validation_data=sample)
        settings = model.settings.items()
        rounded = {n: float(f"{one:.4g}") if type(one) is float else one for n, one in settings}
        logger.info("Settings: %s", hparams.format(rounded))
        if flags.patience and model.epochs:
            self._epochs = stop.best_epoch + 1
            logger.info("The best epoch on the validation data was %d", self._epochs)

    def fit(
        self, model: Any, log: Interactions, what: str, epochs: int | None, **options: Any
    ) -> None:
        from enmf.cli.monitoring import Progress
        from enmf.core.resume import Resume

        flags, start = self._flags, time.monotonic()
        options["callbacks"] = [Progress(), *options.get("callbacks", [])]
        if flags.logdir and flags.resume:
            # Kept to the end, so that a kill in the second `fit` does not repeat the first.
            self._checkpoints.append(Resume(Path(flags.logdir, "checkpoints"), keep=True))
            options["callbacks"].append(self._checkpoints[-1])
        with self._replicas.scope():
            model.fit(log, epochs=epochs, batch_size=flags.batch_size, verbose=0, **options)
        logger.info("Trained %s on %s in %.1f s", self._name, what, time.monotonic() - start)

    def discard_checkpoints(self) -> None:
        for checkpoint in self._checkpoints:
            checkpoint.discard()


def _assess(assessment: Any, model: Any, data: parts.Parts) -> None:
    from enmf.selection.runs import Parts

    assessment.add(
        model, Parts(data.train, data.test, data.validation, data.first_timers), data.words
    )


def _has_new_items(data: parts.Parts) -> bool:
    return share_of_repeats(data.train, data.test) < 1


def _show_examples(model: Any) -> None:
    data = model.data
    print("\nOn generated data:")
    for user in data.users.ids[data.trained_users][:3]:
        history = data.items.decode(data.seen.take_rows(data.users.encode(user)).columns)
        print(f"  {user} bought {', '.join(history[:4])}{' ...' if len(history) > 4 else ''}")
        print(f"    -> {', '.join(model.recommend(user, k=4)['item'])}")
