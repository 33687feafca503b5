"""A page of tables, as Markdown and as LaTeX. All text in it stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a row's end, a bracket or a star would be read as its option.
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"\dag{}",
}


class Bold(str):
    """Text to be set in bold."""


@dataclass(frozen=True)
class Grid:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""

    def filled(self) -> Grid:
        """Without the columns that are empty in every row."""
        kept = [at for at in range(len(self.header)) if any(row[at] for row in self.rows)]
        header, *rows = ([row[at] for at in kept] for row in (self.header, *self.rows))
        return Grid(self.title, header, rows, self.caption)


@dataclass(frozen=True)
class Page:
    title: str
    paragraphs: Sequence[str] = ()
    grids: Sequence[Grid] = ()
    image: str = ""
    commands: Sequence[str] = field(default_factory=tuple)
    hardware: Sequence[str] = field(default_factory=tuple)
    processor_seconds: float = 0

    def markdown(self) -> str:
        blocks = [f"# {as_markdown(self.title)}", *map(as_markdown, self.paragraphs)]
        if self.image:
            blocks.append(f"![{as_markdown(self.title)}]({self.image})")
        for grid in self.grids:
            header, *rows = (map(as_markdown, row) for row in (grid.header, *grid.rows))
            lines = [
                f"| {' | '.join(row)} |" for row in (header, ["---"] * len(grid.header), *rows)
            ]
            heading = grid.title and f"## {as_markdown(grid.title)}"
            blocks += [heading, "\n".join(lines), as_markdown(grid.caption)]
        if self.commands:
            spent = processor_time(self.processor_seconds)
            where = f" in {spent} on {'; '.join(self.hardware)}" if self.hardware else ""
            blocks.append(as_markdown(f"Computed{where} by:"))
            blocks.append("\n".join(f"    {_one_line(command)}" for command in self.commands))
        return "\n\n".join(filter(None, blocks)) + "\n"

    def latex(self) -> str:
        """A `table` for each grid, in plain LaTeX."""
        lines = [
            f"% {_one_line(line)}" for line in (*self.paragraphs, *self.commands, *self.hardware)
        ]
        for grid in self.grids:
            header, *rows = (" & ".join(map(as_latex, row)) for row in (grid.header, *grid.rows))
            caption = ". ".join(filter(None, (self.title, grid.title, grid.caption)))
            lines += [
                r"\begin{table}",
                rf"\caption{{{as_latex(caption)}}}",
                rf"\begin{{tabular}}{{{'l' * len(grid.header)}}}",
                rf"\hline {header} \\ \hline",
                *(rf"{row} \\" for row in rows),
                r"\hline \end{tabular}",
                r"\end{table}",
            ]
        return "\n".join(lines) + "\n"


def processor_time(seconds: float) -> str:
    return f"{seconds / 60:,.1f} minutes of processor time"


def as_markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", _one_line(text))
    return f"**{escaped}**" if isinstance(text, Bold) else escaped


def as_latex(text: str) -> str:
    escaped = _one_line(text).translate(str.maketrans(_LATEX))
    return rf"\textbf{{{escaped}}}" if isinstance(text, Bold) else escaped


def _one_line(text: str) -> str:
    return " ".join(text.split())
