"""Lines of progress for work that turns out to be long."""

import logging
import time
from datetime import timedelta

logger = logging.getLogger("enmf")

SECONDS_BETWEEN_LINES = 3.0


class Ticker:
    """Logs a line, at the level INFO, only if the last one or the start is long enough ago."""

    def __init__(self) -> None:
        self._started = self._shown = time.monotonic()

    def report(self, line: str, *, rarity: int = 1) -> None:
        """A `rarity` of 5 waits five times as long."""
        if time.monotonic() - self._shown >= rarity * SECONDS_BETWEEN_LINES:
            logger.info("%s", line)
            self._shown = time.monotonic()

    def report_count(self, done: int, total: int, latest: str = "") -> None:
        """How many equal parts are done, and how long the rest will take."""
        seconds = (time.monotonic() - self._started) * (total - done) / done
        line = f"Done {done:,} of {total:,}, about {timedelta(seconds=round(seconds))} left"
        self.report(f"{line}: {latest}" if latest else line)
