"""From a cell to the settings, runs and data that the budget gives it."""

from dataclasses import dataclass

from data.splits import Split
from enmf.core.factor_model import FactorModel
from enmf.selection.recipe import Recipe
from enmf.selection.runs import Parts
from enmf.selection.splits import some_users
from experiments.runner import stored
from experiments.runner.cells import Cell
from experiments.runner.options import Options
from experiments.runner.protocols import Protocol

_RANKING = {"dim": 64}  # The ENMF paper's, for every model.
_SMOKE = {"dim": 8, "epochs": 2}
_SMOKE_RUNS = 2
_USERS_OF_SLOW_MODELS = 1000


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    runs: int
    users: int | None
    notes: list[str]


def base_recipe(model: str, protocol: Protocol, budget: str) -> Recipe:
    """The model with what is fixed before any search."""
    recipe = Recipe.of(model)
    fixed = _SMOKE if budget == "smoke" else _RANKING if protocol.task == "ranking" else {}
    return recipe.with_settings({n: v for n, v in fixed.items() if n in recipe.kind.declared})


def plan(cell: Cell, options: Options) -> Plan:
    recipe = base_recipe(cell.model, cell.protocol, options.budget)
    runs, users, notes = cell.runs, None, []
    if options.budget == "smoke":
        runs, notes = min(runs, _SMOKE_RUNS), ["generated data"]
    elif entry := stored.find(options.settings_dir, cell.model, cell.protocol):
        recipe, notes = recipe.with_settings(entry.settings), [entry.note]
        if cell.curve and entry.curve:  # A curve goes on past the best epoch, as the search did.
            recipe = recipe.with_settings({"epochs": max(map(int, entry.curve))})
        if options.budget == "full" or cell.in_full:
            recipe = recipe.with_settings(entry.full)
            notes.append("" if entry.full else entry.reduction)
        else:
            runs = min(runs, entry.runs or runs)
            notes.append(entry.reduction)
    elif recipe.kind.search_space():
        notes = ["default settings, not searched"]
    slow = cell.protocol.task == "ranking" and not issubclass(recipe.kind, FactorModel)
    if slow and cell.on == "validation" and options.budget == "default":
        users = _USERS_OF_SLOW_MODELS
        notes.append(f"on {users:,} users")
    notes = list(filter(None, notes))
    runs = 1 if cell.in_full else options.runs or runs
    return Plan(recipe.with_settings(cell.settings), runs, users, notes)


def parts_of(split: Split, on: str, users: int | None) -> Parts:
    if on == "validation":
        return Parts(split.train, some_users(split.validation, users))
    return Parts(split.final_train, split.test, None if split.put_back else split.validation)
