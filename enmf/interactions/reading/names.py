"""What a column's name says that it holds."""

import re
from functools import lru_cache
from typing import NamedTuple

EXACT, LOOSE, WEAK = range(3)  # How much a name tells.

# For each role, groups of names from the most to the least telling.
_STEMS = {
    "user": (
        "user",
        "customer cust client member visitor reviewer shopper buyer reader household",
        "account person listener viewer player student profile subscriber uid users customers",
        "session",
    ),
    "item": (
        "item",
        "product prod movie film book article song track business game video anime sku asin "
        "isbn stock",
        "content recipe course venue place hotel news joke iid items products upc ean",
        "artist album",
        "title",
    ),
}
_ENDINGS = ("id", "", "idx", "index", "key", "code", "uuid", "no", "nr", "number", "name")
_PREFIX = "(is|has|was|did|user)?"
_LABELS = _PREFIX + "(label|liked?|voted?(up)?|thumbs?(up)?|feedback|target|recommended|relevant|y)"
_FLAGS = _PREFIX + "(click(ed)?|purchased|bought|converted|watched|viewed|played|interacted)"
_NAMES = {
    "rating": ("rating ratings", "stars overall bookrating userrating", "score reviewscore"),
    "time": (
        "timestamp datetime unixtime unixtimestamp unixreviewtime eventtime",
        "timestampms timems ts eventtimestamp",
        "date createdat ratedat eventdate orderdate invoicedate purchasedate",
        "time tdat reviewdate reviewtime transactiondate purchasedat",
    ),
    "weight": ("weight weights", "plays playcount listencount count confidence", "quantity qty"),
    "event": ("event", "eventtype", "eventname", "action", "actiontype", "interactiontype"),
}
# Names that count only if the values fit. They are matched against the words, joined by spaces.
_COUNTED = "(play|listen|click|view|visit|purchase|order|event|interaction)"
_LOOSE = {
    "rating": (r"(.+ )?(rating|stars)( value| given| score)?", f"{_LABELS}|value|preference"),
    "weight": (
        rf".*\b(quantity|qty)\b.*|units( sold)?|(num |n |total )?{_COUNTED}(s| count)|counts|cnt",
        f"{_LABELS}|{_FLAGS}",
    ),
    "time": (r".*\b(time|timestamp|date|datetime|ts|dt|at|epoch)\b.*", ".*"),
    "event": (r"(.+ )?(event|action|activity|behaviou?r|interaction)( type| kind)?",),
}
# Words that turn a name into something else, as in product_category_id, avg_rating or birth_date.
_NOT = {
    "user": "group|segment|type|country|city|address|agent|order|review",
    "item": "category|group|type|class|brand|family|line|order|review",
    "rating": "avg|average|mean|num|n|total|content",
    "weight": "stock|available|inventory|hand|min|max|per|price",
    "time": r"(birth|born|dob|sign|regist|join|since|releas|publi|launch|expir|export|load)\w*",
}
_LESSER_TIME = r"\b(ship|deliver|update|modif|end|due|approv|return|cancel|first|last)"


class Claim(NamedTuple):
    """A name's claim to a role. The least `rank` is the strongest."""

    rank: tuple[int, ...]
    kind: int
    stem: str = ""
    numbered: bool = False
    """As in "Item No", which may number the lines of an order."""

    def rivals(self, best: Claim) -> bool:
        """Whether it is as good, or another common name for an ID, as `sku` is beside `item`."""
        other_id = self.rank[0] == 1 and self.stem != best.stem
        return self.rank == best.rank or (other_id and (self.kind == EXACT or best.numbered))


def spelling(name: object) -> str:
    """A name without its case, spaces and punctuation: `User-ID` and `user_id` are the same.

    The type suffixes of RecBole's files, as in `user_id:token`, go too.
    """
    return re.sub(r":(token|float)$|[\W_]", "", str(name)).casefold()


def role_of(name: object) -> str | None:
    """The role that a name gives away without a look at the values."""
    found = claims(str(name)[:200]).items()
    return next((role for role, claim in found if role in _STEMS or claim.kind == EXACT), None)


def is_label(name: object) -> bool:
    return bool(re.fullmatch(f"{_LABELS}|{_FLAGS}", spelling(name)))


# Every exact name. An ID's ranks by group, of which the first two count alike, then by ending.
_KNOWN = {
    name: {role: Claim((max(group, 1), kind, group, at), kind, stem, end in _ENDINGS[7:10])}
    for role, groups in _STEMS.items()
    for group, stems in enumerate(groups)
    for stem in stems.split()
    for at, end in enumerate(_ENDINGS)
    for kind in [WEAK if end == "name" else EXACT]
    for name in {stem + end, end + stem} - {"stock"}
} | {
    name: {role: Claim((0, group), EXACT)}
    for role, groups in _NAMES.items()
    for group, names in enumerate(groups)
    for name in names.split()
}


@lru_cache(4096)
def claims(name: str) -> dict[str, Claim]:
    if known := _KNOWN.get(spelling(name)):
        return known
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|:(token|float)$", " ", name)
    words = re.findall(r"[^\W_]+", parted.casefold())
    phrase, found = " ".join(words), {}
    # The last stem tells: a user_session_id is a session's.
    owners = [_KNOWN[word + "id"] for word in words if word + "id" in _KNOWN]
    if owners and words[-1] in ("id", "key", "uuid", "code", "sku", "asin", "isbn"):
        ((role, claim),) = owners[-1].items()
        if not _ruled_out(role, phrase):
            found[role] = Claim((claim.rank[0], LOOSE, *claim.rank[2:]), LOOSE, claim.stem)
    for role, patterns in _LOOSE.items():
        fits = [any(map(re.compile(one).fullmatch, (phrase, "".join(words)))) for one in patterns]
        if any(fits) and not _ruled_out(role, phrase):
            lesser = role == "time" and bool(re.search(_LESSER_TIME, phrase))
            found[role] = Claim((1, lesser, fits.index(True)), (LOOSE, WEAK)[fits.index(True)])
    if owners and "created" in words:
        found.pop("time", None)
    return found


def _ruled_out(role: str, phrase: str) -> bool:
    return role in _NOT and bool(re.search(rf"\b({_NOT[role]})\b", phrase))
