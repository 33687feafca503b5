"""What the server takes and gives, with the limits on it. The OpenAPI page is made from these."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt

MOST_BYTES, MOST_K, MOST_USERS, MOST_IDS = 1 << 20, 1_000, 1_000, 20_000
MOST_ATTRIBUTES, MOST_RULES, MOST_VALUES, MOST_TEXT = 200, 20, 4_096, 10_000

Id = Annotated[str, Field(strict=True, min_length=1)] | StrictInt
Ids = Annotated[list[Id], Field(max_length=MOST_IDS)]
Rating = Annotated[float, Field(strict=True, allow_inf_nan=False)]
History = Ids | Annotated[dict[str, Rating], Field(max_length=MOST_IDS)]
K = Annotated[int, Field(strict=True, ge=1, le=MOST_K)]
Value = Annotated[str, Field(strict=True, max_length=MOST_TEXT)] | StrictBool | StrictInt | Rating
Values = Value | Annotated[list[Value], Field(max_length=MOST_VALUES)]
Condition = Values | dict[Literal["in", "not", "min", "max"], Values]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Ruled(Request):
    where: Annotated[dict[str, Condition], Field(max_length=MOST_RULES)] | None = Field(
        None, description='List only such items, as in {"kind": ["tea"], "price": {"max": 20}}.'
    )
    max_per: Annotated[dict[str, K], Field(max_length=MOST_RULES)] | None = Field(
        None, description='How many items may share a value, as in {"brand": 2}.'
    )


class Filtered(Ruled):
    k: K = 10
    items: Ids | None = Field(None, description="List only these items.")
    exclude: Ids | None = Field(None, description="Never list these items.")


class Recommend(Filtered):
    """Give `user`, `history`, both, or `users`; for a guest, `user_attributes` will do."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "ana", "k": 2}]})

    user: Id | None = None
    users: Annotated[list[Id], Field(max_length=MOST_USERS)] | None = Field(
        None, description="Several users. The answer then has `lists` in place of `items`."
    )
    history: History | None = Field(
        None,
        description="A session's items, oldest first, or {item: rating}. With `user`, it comes on "
        "top of what the model knows of them.",
    )
    recent: History | None = Field(None, description="Another name for `history` beside `user`.")
    user_attributes: (
        Annotated[dict[str, Values | None], Field(max_length=MOST_ATTRIBUTES)] | None
    ) = Field(None, description='Of someone without a history, as in {"age": 30}.')
    exclude_seen: StrictBool = True
    on_unknown: Literal["raise", "popular", "skip"] = "raise"


class Similar(Filtered):
    item: Id


class Rank(Ruled):
    user: Id
    items: Ids = Field(description="The candidates. Those that the model cannot score come last.")


class Scored(BaseModel):
    item: str | int
    score: float | None


class Items(BaseModel):
    items: list[Scored]


class UsersItems(Items):
    user: str | int


class Lists(BaseModel):
    lists: list[UsersItems]


class Health(BaseModel):
    status: Literal["ok"]
    model: str
    users: int
    items: int
    saved_at: float = Field(description="When the file that is served was written, in Unix time.")
    newer_file_failed: bool = Field(description="Whether a later file could not be loaded.")


class Problem(BaseModel):
    detail: str
