"""Who trusts whom: what the social models share."""

from collections.abc import Collection
from typing import Any

from scipy import sparse

from enmf.core.rating import RatingModel
from enmf.core.settings import setting
from enmf.errors import InputError, Option
from enmf.interactions import Side


class TrustModel(RatingModel):
    """A model of links between users.

    `link` names them. By default it is "trust", or else the log's first link from user to user.
    """

    link: str = setting(None)

    requires = ("trust",)

    def check_side(self, side: Side) -> None:
        given, names = self.fixed_setting("link"), _social_links(side)
        if not names:
            raise InputError(
                f"{type(self).__name__} needs links between users, such as trust or friends: give "
                "them with ",
                Option("side", words="Interactions.with_side"),
            )
        if given not in (None, *names):
            raise InputError(f"{given!r} is not a link between users; there is {', '.join(names)}")

    def defaults(self) -> dict[str, Any]:
        names = _social_links(self.data.log.side)
        return super().defaults() | {"link": "trust" if "trust" in names else names[0]}

    def side_in_use(self, side: Side) -> Collection[str]:
        return [self.link]

    def trust_matrix(self) -> sparse.csr_array:
        """How much each user trusts each other one: above 0, and 1 for the strongest link."""
        links = self.data.log.link_matrix(self.link)
        links = (links - sparse.diags_array(links.diagonal())).tocsr().sorted_indices()
        links.eliminate_zeros()
        links.data /= links.data.max(initial=0)
        return links


def _social_links(side: Side) -> list[str]:
    return [name for name, link in side.links.items() if link.source == link.target == "user"]
