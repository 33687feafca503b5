"""A report of `train` or `compare`, as one HTML file that loads nothing and runs nothing."""

import math
import os
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from enmf.evaluation.intervals import Estimate
from enmf.selection.baselines import BASELINES
from enmf.selection.samples import LENGTH, Person
from enmf.selection.standings import ALL_ITEMS, NEW_ITEMS, RATINGS, Standings
from enmf.support.files import replacing

_ABOUT = {
    NEW_ITEMS: "Lists leave out what the user already has, and only first-time pairs count.",
    ALL_ITEMS: "Lists may hold what the user already has, and repeats count.",
    RATINGS: "The errors of predicted ratings. Lower is better.",
}
_STYLE = """
:root { color-scheme: light dark; --accent: #2f7de1; --faint: #8884; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: auto; padding: 1rem; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid var(--faint); }
h3 { font-size: 1rem; margin: 1.6rem 0 .3rem; }
h1, h3, th, li { overflow-wrap: anywhere; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .3rem 1.6rem .3rem 0; border-bottom: 1px solid var(--faint); }
th, td { white-space: nowrap; }
tbody th { font-weight: normal; }
small { opacity: .7; font-size: .85em; }
.track { position: relative; width: 11rem; height: .6rem; }
.track div { position: absolute; height: 100%; background: var(--faint); }
.track .interval { top: 35%; height: 30%; background: var(--accent); }
.lists { display: grid; grid-template-columns: repeat(auto-fill, minmax(10.5rem, 1fr)); gap: 1rem; }
.lists { font-size: .85rem; }
.lists ol { margin: .2rem 0; padding-left: 1.6rem; }
mark { background: #2f7de140; color: inherit; font-weight: 600; }
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff]")


def write_page(
    path: str | os.PathLike[str],
    title: str,
    notes: Sequence[str],
    sections: Sequence[Standings],
    names: Mapping[Any, str] | None = None,
) -> None:
    """`names` are shown in place of items' IDs."""
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", title),
        _tag("style", _STYLE),
    )
    margins = "± and the thin bars give 95% intervals, over the choice of test users."
    body = _tag("body", _tag("h1", title), *(_tag("p", note) for note in (*notes, margins)))
    for standings in sections:
        body.extend(_section(standings, names or {}) if standings.labels else ())
    page = ElementTree.tostring(_tag("html", head, body, lang="en"), "unicode", method="html")
    with replacing(path) as draft:
        draft.write_text(f"<!doctype html>\n{page}\n", encoding="utf-8")


def _tag(name: str, /, *children: Any, **attributes: str) -> Element:
    """Whatever is not an element becomes text, which the serialiser escapes."""
    element = Element(name, {key.rstrip("_"): value for key, value in attributes.items()})
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = _UNPRINTABLE.sub("\ufffd", str(child))
        else:
            element.text = _UNPRINTABLE.sub("\ufffd", str(child))
    return element


def _section(standings: Standings, names: Mapping[Any, str]) -> Iterator[Element]:
    yield _tag("h2", standings.title)
    yield _tag("p", _ABOUT[standings.title])
    periods: list[str | None] = [*standings.periods]
    for period in [None, *periods] if len(periods) > 1 else periods:
        yield _tag("h3", f"Held out: {period}" if period else f"Mean of {len(periods)} periods")
        yield _tag("div", _table(standings, period), class_="scroll")
        for label in standings.labels:
            if label not in BASELINES and (lead := standings.lead(label, BASELINES, period)):
                yield _tag("p", _tag("b", label), f". {str(lead).replace('+-', '±')}.")
    if standings.people:
        coverage = f"Coverage is the share of the catalogue in the test users' lists of {LENGTH}."
        popular = "Popular is the share of those lists that the most popular tenth of it fills."
        yield _tag("p", _tag("small", f"{coverage} {popular}"))
        yield _tag("h3", "A few users, drawn at random")
        yield _tag(
            "p", "Listed items that the user went on to take are ", _tag("mark", "marked"), "."
        )
    for person in standings.people:
        yield _tag("h3", "User ", _tag("bdi", person.user))
        yield _person(person, standings, names)


def _table(standings: Standings, period: str | None) -> Element:
    heads = ["Model", *standings.metrics, *["Coverage", "Popular"] * bool(standings.people)]
    # One scale for a metric in all periods, so that bars can be compared down the page.
    scales = {metric: _longest(standings, metric) for metric in standings.metrics}
    body = _tag("tbody")
    for label in standings.labels:
        cells = [_figure(standings.estimate(label, one, period), scales[one]) for one in scales]
        if lists := [run.lists for run in standings.runs(label, period) if run.lists]:
            shares = zip(*((one.coverage, one.popular) for one in lists), strict=True)
            cells += [_tag("td", f"{statistics.fmean(share):.1%}") for share in shares]
        body.append(_tag("tr", _tag("th", label, scope="row"), *cells))
    return _tag("table", _tag("thead", _tag("tr", *(_tag("th", one) for one in heads))), body)


def _longest(standings: Standings, metric: str) -> float:
    estimates = (
        standings.estimate(label, metric, period)
        for label in standings.labels
        for period in standings.periods
    )
    return max(one.value + (one.margin() if one.users > 1 else 0) for one in estimates) or 1


def _figure(estimate: Estimate, scale: float) -> Element:
    value, margin = estimate.value, estimate.margin()
    track = _tag("div", _tag("div", style=f"width: {value / scale:.1%}"), class_="track")
    if math.isnan(margin):
        return _tag("td", f"{value:.4f}", track)
    low, high = max(value - margin, 0) / scale, min((value + margin) / scale, 1)
    track.append(_tag("div", class_="interval", style=f"left: {low:.1%}; width: {high - low:.1%}"))
    return _tag("td", f"{value:.4f} ", _tag("small", f"± {margin:.4f}"), track)


def _person(person: Person, standings: Standings, names: Mapping[Any, str]) -> Element:
    held_out = set(person.held_out)

    def column(title: str, items: Sequence[Any], marked: bool = False) -> Element:
        entries = _tag("ol")
        for item in items[:LENGTH]:
            text = _tag("bdi", names.get(item) or item)
            entries.append(_tag("li", _tag("mark", text) if marked and item in held_out else text))
        more = f"and {len(items) - LENGTH:,} more" * (len(items) > LENGTH)
        return _tag("div", _tag("b", title), entries, _tag("small", more))

    columns = [column("History", person.history), column("Held out", person.held_out)]
    for label in standings.labels:
        if lists := standings.runs(label)[-1].lists:
            columns.append(column(label, lists.examples[person.user], marked=True))
    return _tag("div", *columns, class_="lists")
