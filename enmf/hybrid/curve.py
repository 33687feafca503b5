"""The shape that the blend gives each column of a signal."""

from typing import Any


def curve(x: Any, slope: Any, lift: Any, knee: Any) -> Any:
    """A line, and a part that rises by `lift` in all and is half way there at the `knee`.

    >>> curve(2.0, slope=0.5, lift=3.0, knee=2.0)
    2.5
    """
    return x * (slope + lift / (abs(x) + knee))
