"""What `train` and `compare` show of their results: in the terminal, and as a page."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from enmf.cli import inputs, names, outputs
from enmf.cli.options import Flags
from enmf.errors import InputError
from enmf.interactions import Vocabulary
from enmf.selection.baselines import BASELINES

if TYPE_CHECKING:
    from enmf.selection.assessment import Assessment
    from enmf.selection.standings import Standings

MOST_USERS = 10_000
MARGINS = "+- gives the 95% interval over test users."


def define(flags: Flags) -> None:
    flags.add_text("report", "An .html file for the metrics by period, and examples of the lists.")
    names.define(flags)


def check(flags: Flags) -> None:
    if flags.report is None:
        flags.forbid(["item_names", "name_column"], "without --report")
        return
    if Path(flags.report).suffix != ".html":
        raise InputError(f"--report must end in .html, not {flags.report}")
    outputs.check_file(Path(flags.report), inputs.check_files(flags))


def item_names(flags: Flags, items: Vocabulary) -> dict[Any, str]:
    found = names.read(flags, items)
    return {} if found is None else dict(zip(items, found, strict=True))


def show(assessment: Assessment) -> None:
    """A table for each kind of list. A rating model's errors stand beside the first."""
    from enmf.selection.standings import ALL_ITEMS, RATINGS

    sections = list(assessment.standings.values())
    together = 2 if sections[0].title == RATINGS else 1
    for group in (sections[:together], *([one] for one in sections[together:])):
        if ALL_ITEMS in assessment.standings:
            print(f"{' and '.join(one.title for one in group).capitalize()}:")
        table = pd.concat([one.table() for one in group], axis=1)
        outputs.show(table.rename(columns=_heading).rename_axis("model").reset_index())
        print()
        for standings in group:
            show_lead(standings, assessment.name)
        print()
    print(*notes(assessment), MARGINS, sep="\n", flush=True)


def show_cold_start(table: pd.DataFrame) -> None:
    if len(table):
        print("\nItems and users without a history; new items are ranked among themselves:")
        outputs.show(table)


def _heading(column: str) -> str:
    return "+-" if column.endswith(" margin") else column


def show_lead(standings: Standings, label: str) -> None:
    if lead := standings.lead(label, BASELINES):
        print(f"{lead}.")
    for period in standings.periods if len(standings.periods) > 1 else ():
        if lead := standings.lead(label, BASELINES, period):
            print(f"  In {period}, over {lead.rival}: {lead.size}.")


def held_out(periods: Iterable[str]) -> str:
    first, *later = periods
    return f"Held out: {first}" + (f", and {len(later)} more after it, in turn." if later else ".")


def notes(assessment: Assessment) -> list[str]:
    from enmf.selection.standings import ALL_ITEMS, RATINGS

    found = [held_out(next(iter(assessment.standings.values())).periods)]
    chances = [
        f"{assessment.chance(title):.4f} on {title.lower()}"
        for title in assessment.standings
        if title != RATINGS
    ]
    if chances:
        metric = list(assessment.standings.values())[-1].decisive
        found.append(f"Random lists would have {metric} {' and '.join(chances)}.")
    if ALL_ITEMS in assessment.standings:
        found.append(
            f"{assessment.repeats:.0%} of the held-out items are repeats. `enmf recommend` lists "
            "new items, and with --noexclude_seen all items."
        )
    return found


def write(flags: Flags, assessment: Assessment, doubt: str, names: dict[Any, str]) -> None:
    from enmf.selection.page import write_page

    sections = list(assessment.standings.values())
    found = [f"Warning: {doubt}."] * bool(doubt) + (notes(assessment) if sections else [])
    source = ", ".join(Path(path).name for path in flags.data or ["generated data"])
    title = f"{assessment.name} on {source}"
    write_page(flags.report, title, [note.replace("`", "") for note in found], sections, names)
