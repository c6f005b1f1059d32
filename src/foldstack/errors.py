"""The one error that users are meant to see, and helpers that word it."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class FoldstackError(Exception):
    """A mistake that the user can mend. The message names the cause and the fix."""


def listing(names: Iterable[object], most: int = 8) -> str:
    texts = [str(name)[:60] for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def refuse_unknown(what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(what, name, known)


def unknown(what: str, name: str, known: Iterable[str]) -> FoldstackError:
    by_lower = {choice.lower(): choice for choice in known}
    if close := get_close_matches(name.lower(), by_lower, n=1):
        return FoldstackError(f"Unknown {what} {name!r}. Did you mean {by_lower[close[0]]!r}?")
    hint = f"Choose from: {listing(by_lower.values(), 30)}." if by_lower else "There is none to choose from yet."
    return FoldstackError(f"Unknown {what} {name!r}. {hint}")
