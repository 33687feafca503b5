"""A model file's `Ranker`, which is replaced when the file is."""

import contextlib
import logging
import timeit
from pathlib import Path

from enmf.errors import InputError
from enmf.ranking.ranker import Ranker
from enmf.support.files import version_of

logger = logging.getLogger("enmf")

_QUICK = 0.005  # Seconds for one user.


class WatchedModel:
    def __init__(self, path: str) -> None:
        self._path, self.newer_file_failed = Path(path), False
        self._tried = version_of(self._path)
        self._take_up()

    def refresh(self) -> None:
        """Take up the file if it has changed. If it is bad, the earlier model stays."""
        if (version := version_of(self._path)) == self._tried:
            return
        self._tried = version
        try:
            self._take_up()
        except Exception as error:  # Whatever it is, the server must go on.
            self.newer_file_failed = True
            logger.warning("Still serving the earlier model: %s", error)
        else:
            self.newer_file_failed = False
            logger.info("Now serving the new %s", self._path)

    def _take_up(self) -> None:
        ranker = Ranker.load(self._path)
        self.is_quick = _warm_up(ranker) < _QUICK
        self.ranker, self.saved_at = ranker, self._path.stat().st_mtime


def _warm_up(ranker: Ranker) -> float:
    """Build indexes and load kernels, so that no request waits. Returns the time of one list."""
    data = ranker.data
    user = data.users.ids[data.trained_users][:1].tolist()
    [item] = data.items.ids[data.trained_items][:1].tolist()
    ranker.recommend(user)
    ranker.rank({user[0]: [item]})
    with contextlib.suppress(InputError):  # Not every model has these.
        ranker.similar_items([item])
    with contextlib.suppress(InputError):
        rated = {item: data.scale.high} if ranker.task == "rating" else [item]
        ranker.recommend_for({"guest": rated, "passer-by": []})
    return min(timeit.repeat(lambda: ranker.recommend(user), number=1, repeat=3))
