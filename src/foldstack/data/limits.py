"""Limits on size, well above real competitions. They turn a mistake into a message before it exhausts memory."""

from foldstack.errors import FoldstackError

ROWS = 200_000_000
COLUMNS = 50_000
CLASSES = 2_000
CELL_LENGTH = 1_000_000


def check(count: int, limit: int, what: str, fix: str) -> None:
    if count > limit:
        raise FoldstackError(f"{what}: {count:,} is above the limit of {limit:,}. {fix}")
