"""enmf train [--data=clicks.csv] [--model=enmf-ls] [--out=model.keras]

Holds out some data, and prints the model's metrics on it beside a trivial baseline. With --out, it
then trains on all the data and saves that model. Without --data, it runs on generated data.
"""

import gc
import logging
import time
from pathlib import Path
from typing import Any

from enmf import hparams, registry
from enmf.cli import cluster, inputs, loading, outputs, parts, report
from enmf.cli.evaluate import METRICS_HELP
from enmf.cli.options import Flags
from enmf.errors import InputError
from enmf.interactions import Interactions
from enmf.selection.splits import some_users

logger = logging.getLogger("enmf")


def define(flags: Flags) -> None:
    inputs.define_data(flags)
    flags.add_text("model", loading.MODEL_HELP, loading.DEFAULT_MODEL)
    flags.add_repeated("hparams", "The model's settings, as in dim=128,dropout=0.5.")
    flags.add_text("load", "A saved model to go on training, on its log and the rows added since.")
    flags.add_text("out", "Where to save the model: a name that ends in .keras.")
    flags.add_switch("force", "Replace --out even with a model that loses to the baseline.")
    flags.add_switch(
        "refit", "--norefit saves the measured model, which lacks the test rows.", True
    )
    flags.add_text("test", "A log to test on, instead of a part of --data.")
    flags.add_text("validation", "A log for the curves and for --patience.")
    flags.add_list("metrics", METRICS_HELP)
    flags.add_count("epochs", "By default the model's own number.", least=0)
    flags.add_count("batch_size", "By default derived from the data.")
    flags.add_count("patience", "Stop after so many epochs without a better validation loss.")
    flags.add_count("seed", "For the split and the model.", 0, least=0)
    flags.add_text("logdir", "A folder for TensorBoard, and for the checkpoints of --resume.")
    flags.add_switch("resume", "With --logdir, the same command goes on after a kill.", True)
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
    outputs.check(flags, [".keras"])
    if flags.load:
        flags.require("data")
        flags.forbid(["hparams"], "with --load: a saved model keeps its settings")
        return {}
    settings = hparams.parse(",".join(filter(None, flags.hparams)))
    loading.check_name(flags.model)
    flags.forbid(list(settings.keys() & {"epochs", "batch_size"}), "when --hparams sets it too")
    registry.model_class(flags.model).check_settings(settings)
    return {"seed": flags.seed, **settings}


def _registered_name(model: Any) -> str:
    path = f"{type(model).__module__}:{type(model).__name__}"
    for name, entry in registry.MODELS.items():
        if entry.path == path and entry.settings.items() <= model.settings.items():
            return name
    return path


class _Run:
    """The one or two calls of `fit` that the command makes."""

    def __init__(self, flags: Flags, replicas: Any, settings: dict[str, Any]) -> None:
        self._flags, self._replicas, self._settings = flags, replicas, settings
        self._name: str = flags.model
        self._epochs: int | None = flags.epochs
        self._checkpoints: list[Any] = []

    def measured_model(self) -> tuple[Any, Interactions | None]:
        """The model of the training part, and the whole log if another is to learn from that."""
        flags, model = self._flags, self._starting_model()
        model.compile(metrics=flags.metrics)
        learned = model.data if flags.load else None
        log = inputs.read_data(flags, learned and learned.min_rating)
        data = parts.split(flags, log, model.task, learned)
        if len(data.test):
            self.fit_watched(model, data)
        self._replicas.from_chief(lambda: self._judge(model, data))
        return model, data.everything if not len(data.test) or (flags.out and flags.refit) else None

    def final_model(self, everything: Interactions) -> Any:
        model = self._starting_model()
        if not self._flags.load:
            model.compile(metrics=self._flags.metrics)
        self.fit(model, everything, "all the data")
        return model

    def _starting_model(self) -> Any:
        flags = self._flags
        if flags.load:
            model = loading.load(flags, compile=True)
            self._name = _registered_name(model)
        else:
            model = registry.create(flags.model, **self._settings)
        if "batch_size" not in model.declared:
            flags.forbid(["batch_size"], f"with {self._name}, which trains on all the data at once")
        return model

    def _judge(self, model: Any, data: parts.Parts) -> None:
        """Show the model beside its baseline. A doubtful model must not replace a saved one."""
        flags, name = self._flags, self._name
        doubt = (
            f"the model cannot be measured, as no {'new ' * bool(flags.load)}row can be held out"
        )
        if len(data.test):
            result = report.measure(model, name, data, model.metrics_names[1:], flags.seed)
            outputs.show(result.table)
            doubt = f"{name} loses to {result.loses_to} on this data" if result.loses_to else ""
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
            watched = watched or data.test
            facts = [model.get_config(), flags.values_of("epochs", "batch_size", "patience")]
            facts += [data.train.checksum(), watched.checksum(), model.epochs_trained]
            folder = monitoring.run_folder(flags.logdir, self._name, *facts)
            callbacks += monitoring.board_callbacks(folder, self._name)
            logger.info("Logging to %s; see `tensorboard --logdir=%s`", folder, flags.logdir)
        sample = (
            some_users(watched, report.MOST_USERS, flags.seed) if watched and callbacks else None
        )
        rows = f"{len(data.train):,} interactions"
        self.fit(model, data.train, rows, callbacks=callbacks, validation_data=sample)
        settings = model.settings.items()
        rounded = {n: float(f"{one:.4g}") if type(one) is float else one for n, one in settings}
        logger.info("Settings: %s", hparams.format(rounded))
        if flags.patience and model.epochs:
            self._epochs = stop.best_epoch + 1
            logger.info("The best epoch on the validation data was %d", self._epochs)

    def fit(self, model: Any, log: Interactions, what: str, **options: Any) -> None:
        from enmf.cli.monitoring import Progress
        from enmf.core.resume import Resume

        flags, start = self._flags, time.monotonic()
        options["callbacks"] = [Progress(), *options.get("callbacks", [])]
        if flags.logdir and flags.resume:
            # Kept to the end, so that a kill in the second `fit` does not repeat the first.
            self._checkpoints.append(Resume(Path(flags.logdir, "checkpoints"), keep=True))
            options["callbacks"].append(self._checkpoints[-1])
        with self._replicas.scope():
            model.fit(log, epochs=self._epochs, batch_size=flags.batch_size, verbose=0, **options)
        logger.info("Trained %s on %s in %.1f s", self._name, what, time.monotonic() - start)

    def discard_checkpoints(self) -> None:
        for checkpoint in self._checkpoints:
            checkpoint.discard()


def _show_examples(model: Any) -> None:
    data = model.data
    print("\nOn generated data:")
    for user in data.users.ids[data.trained_users][:3]:
        history = data.items.decode(data.seen.take_rows(data.users.encode(user)).columns)
        print(f"  {user} bought {', '.join(history[:4])}{' ...' if len(history) > 4 else ''}")
        print(f"    -> {', '.join(model.recommend(user, k=4)['item'])}")
