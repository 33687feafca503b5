"""The signals, one short file for each.

To add one, write a function from a `Source` to a list of signals, of the forms in `kinds`, and
name it below. The list is empty for a log that lacks what the signal needs.
"""

from dataclasses import dataclass

from enmf.hybrid.histories import Clock, Histories
from enmf.hybrid.signals.again import again
from enmf.hybrid.signals.followers import followers
from enmf.hybrid.signals.kinds import Signal
from enmf.hybrid.signals.likeness import likeness
from enmf.hybrid.signals.neighbours import neighbours
from enmf.hybrid.signals.source import Source
from enmf.hybrid.signals.trend import trend
from enmf.ranking.training_set import TrainingSet

_COUNTERS = followers, neighbours, trend, again, likeness


@dataclass(frozen=True, eq=False)
class Counted:
    """The histories, and every signal but taste, which changes with each sweep."""

    histories: Histories
    signals: tuple[Signal, ...]

    @classmethod
    def of(cls, data: TrainingSet, clock: Clock) -> Counted:
        """From `data.log`. A blend fits the signals of any log that is read by the same clock."""
        source = Source(data, Histories.of(data.log, clock.until_end_of(data.log)))
        return cls(source.histories, tuple(one for count in _COUNTERS for one in count(source)))

    def check(self, shape: tuple[int, int]) -> None:
        """Raise a `ValueError` unless the arrays fit so many users and items."""
        self.histories.check(shape)
        for signal in self.signals:
            signal.check(shape[1])
