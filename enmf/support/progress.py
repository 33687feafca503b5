"""Lines of progress for work that turns out to be long."""

import logging
import time

logger = logging.getLogger("enmf")

SECONDS_BETWEEN_LINES = 3.0


class Ticker:
    """Logs a line, at the level INFO, only if the last one or the start is long enough ago."""

    def __init__(self) -> None:
        self._shown = time.monotonic()

    def report(self, line: str, *, rarity: int = 1) -> None:
        """A `rarity` of 5 waits five times as long."""
        if time.monotonic() - self._shown >= rarity * SECONDS_BETWEEN_LINES:
            logger.info("%s", line)
            self._shown = time.monotonic()
