"""The flags of the tables, the figures and the search."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from absl import flags

from data import catalogue
from enmf import registry
from enmf.errors import InputError
from experiments.runner.protocols import RANKING_SPLITS, RATING_SPLITS, Protocol

_FOLDERS = {
    "data_dir": "The folder of the data sets. By default they are downloaded once.",
    "cache_dir": "Where finished work is kept, to resume from. By default OUT_DIR/cache.",
    "logdir": "Where TensorBoard's logs go. By default CACHE_DIR/logs.",
    "settings_dir": "Searched settings, which take the place of those that come with enmf. "
    "By default OUT_DIR/settings.",
}


class NothingSelected(InputError):
    """The flags leave no cell of a table or figure."""


def common_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    splits = ", ".join(RANKING_SPLITS + RATING_SPLITS)
    flags.DEFINE_list("datasets", None, "Only these data sets.", values)
    flags.DEFINE_list("models", None, "Only these models: names, or module:Class.", values)
    flags.DEFINE_list("split", None, f"Any of {splits}. By default all but time.", values)
    flags.DEFINE_integer("seed", 0, "Of the splits and models.", lower_bound=0, flag_values=values)
    flags.DEFINE_enum(
        "budget",
        "default",
        ["default", "full", "smoke"],
        "default: a few slow models are cut short, as their notes say; full: none is; "
        "smoke: tiny generated data.",
        values,
    )
    flags.DEFINE_string("out_dir", "results", "Where the results go.", values)
    for name, text in _FOLDERS.items():
        flags.DEFINE_string(name, None, text, values)
    return values


def experiment_flags() -> flags.FlagValues:
    values = common_flags()
    text = "Runs of each cell. By default 5 in a table (fewer of a slow model) and 1 in a figure."
    flags.DEFINE_integer("runs", None, text, lower_bound=1, flag_values=values)
    text = "Runs at a time, which share the cores. Those that measure speed still run alone."
    flags.DEFINE_integer("jobs", 1, text, lower_bound=1, flag_values=values)
    for name, default, text in (
        ("cached_only", False, "Train nothing: write what the cache holds."),
        ("rerun", False, "Train again what the cache holds."),
        ("any_version", False, "Use cached runs even if the code has changed since."),
        ("times", True, "Record training times. Use --notimes on a busy machine."),
    ):
        flags.DEFINE_boolean(name, default, text, values)
    flags.mark_bool_flags_as_mutual_exclusive(["cached_only", "rerun"], flag_values=values)
    return values


@dataclass(frozen=True)
class Options:
    """The flags' values, checked."""

    datasets: Sequence[str]
    models: Sequence[str]
    splits: Sequence[str]
    seed: int
    budget: str
    data_dir: Path | None
    out_dir: Path
    cache_dir: Path
    logdir: Path
    settings_dir: Path
    arguments: str
    """The flags that bear on the results, as text: all but the folders."""
    runs: int | None = None
    jobs: int = 1
    cached_only: bool = False
    rerun: bool = False
    any_version: bool = False
    times: bool = True

    @classmethod
    def of(cls, values: flags.FlagValues) -> Options:
        for model in values.models or ():
            registry.check_name(model)
        out_dir = _folder(values.out_dir, Path())
        cache_dir = _folder(values.cache_dir, out_dir / "cache")
        given = [n for n in values if values[n].present and n not in (*_FOLDERS, "out_dir")]
        switches = ("runs", "jobs", "cached_only", "rerun", "any_version", "times")
        return cls(
            datasets=_among("data set", values.datasets, catalogue.NAMES),
            models=list(dict.fromkeys(values.models or ())),
            splits=_among("split", values.split, RANKING_SPLITS + RATING_SPLITS),
            seed=values.seed,
            budget=values.budget,
            data_dir=_folder(values.data_dir, Path()) if values.data_dir else None,
            out_dir=out_dir,
            cache_dir=cache_dir,
            logdir=_folder(values.logdir, cache_dir / "logs"),
            settings_dir=_folder(values.settings_dir, out_dir / "settings"),
            arguments=shlex.join(values[name].serialize() for name in given),
            **{name: getattr(values, name) for name in switches if name in values},
        )

    def protocols(self, offered: Iterable[Protocol]) -> list[Protocol]:
        """Those of `offered` that the flags select."""
        offered = list(offered)
        chosen = [
            protocol
            for protocol in offered
            if (not self.datasets or protocol.dataset in self.datasets)
            and (protocol.split in self.splits if self.splits else protocol.split != "time")
        ]
        if not chosen:
            choices = ", ".join(f"{dataset} ({split})" for dataset, split in offered)
            raise NothingSelected(f"--datasets and --split select none of {choices}")
        return chosen


def _among(kind: str, given: Sequence[str] | None, valid: Sequence[str]) -> Sequence[str]:
    if unknown := [name for name in given or () if name not in valid]:
        raise InputError(f"no {kind} {unknown[0]!r}; choose from {', '.join(valid)}")
    return given or ()


def _folder(text: str | None, default: Path) -> Path:
    path = Path(text).expanduser() if text else default
    if files := [part for part in (path, *path.parents) if part.is_file()]:
        raise InputError(f"{files[0]} is a file, not a folder")
    return path
