"""Comparing names as people mean them, and what they say of classes and splits."""

import operator
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

TRAIN, VALIDATION, TEST = "train", "val", "test"
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "validate"], VALIDATION),
    **dict.fromkeys(["test", "testing"], TEST),
    "trainval": "trainval",
}
# "train_labels" and "WIDER_val" are splits. "train_station" and "test_tube" are not.
_SPLIT_NAME = re.compile(
    rf"(?:.*[\W\d_])?({'|'.join(SPLIT_WORDS)})"
    r"(?:[\W\d_]|set|split|data|dev|list|images?|imgs?|labels?|annotations?|coco|bbx|boxes|gt)*"
)


def folded(text: str) -> str:
    """Text without the differences that a person does not see as such."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def comparable(name: str | Path) -> tuple[str, ...]:
    """A path's parts, whatever system typed them."""
    return tuple(part for part in folded(str(name)).replace("\\", "/").split("/") if part not in ("", ".", ".."))


def shared_length(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(takewhile(bool, map(operator.eq, first, second, strict=False)))


def members_of(pattern: str, names: Collection[str]) -> list[str]:
    """The names that a pattern means: itself, itself in other letter case, or those that fit its * and ?."""
    if pattern in names:
        return [pattern]
    wanted = folded(pattern)
    return [name for name in names if folded(name) == wanted] or [
        name for name in names if fnmatchcase(folded(name), wanted.replace("[", "[[]"))
    ]


def parse_choice(choice: str, names: Collection[str]) -> tuple[str, list[str]]:
    """The new name and the patterns of "vehicle=car,bus". One of `names` is itself, whatever marks it holds."""
    merged, is_merging, patterns = choice.partition("=")
    if not is_merging or members_of(choice, names):
        return "", [choice]
    return merged.strip(), [patterns] if members_of(patterns, names) else [each.strip() for each in patterns.split(",")]


def split_named(*names: str) -> str:
    """The split that the last such name of a folder or file stands for, or ""."""
    matches = (_SPLIT_NAME.fullmatch(folded(name)[-100:]) for name in reversed(names))
    return next((SPLIT_WORDS[match[1]] for match in matches if match), "")


def as_split(name: str) -> str:
    """One spelling for a name that is known to be a split's."""
    return split_named(name) or folded(name)


def by_split[Item](items: Iterable[Item], split_of: Callable[[Item], str]) -> dict[str, list[Item]]:
    """The items of each split, or all under "" if there are no splits."""
    items, groups = list(items), defaultdict(list)
    for item in items:
        groups[split_of(item)].append(item)
    if groups.keys().isdisjoint(SPLIT_WORDS.values()) or groups.keys() == {TRAIN, ""}:
        return {"": items}
    if "" in groups:
        groups["other" if TRAIN in groups else TRAIN] += groups.pop("")
    return dict(groups)
