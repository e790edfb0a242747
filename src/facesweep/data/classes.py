"""Choosing and merging the classes of labels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from facesweep.data.readers.names import folded, members_of, parse_choice
from facesweep.errors import DataError

ClassChoice = str | Sequence[str] | None


def as_choices(class_name: ClassChoice) -> tuple[str, ...]:
    return (class_name,) if isinstance(class_name, str) else tuple(class_name or ())


def with_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name or '(unnamed)'} ({count})" for name, count in Counter(counts).most_common(30))


def _spellings(counts: Counter[str], declared: Iterable[str]) -> dict[str, str]:
    """The usual spelling of each name. "Cat" is a slip for "cat", unless the file's list of classes has both."""
    usual: dict[str, str] = {}
    for name in (*declared, *sorted(counts, key=lambda name: -counts[name])):
        usual.setdefault(folded(name), name)
    return {name: name for name in declared} | {
        name: usual[folded(name)] for name in sorted(counts) if name not in declared
    }


def choose_classes(
    source: object, counts: Counter[str], declared: Iterable[str], choices: Sequence[str]
) -> dict[str, str | None]:
    """The class that each name in the labels becomes, or None if it is not chosen. "" is a box with no name."""
    spellings = _spellings(counts, [name for name in declared if name])
    known = [name for name in dict.fromkeys(spellings.values()) if name]
    chosen = {} if choices else {name: name for name in known}
    for choice in choices:
        merged, patterns = parse_choice(choice, known)
        for pattern in patterns:
            members = members_of(pattern, known) if known else [pattern]
            if not members:
                raise DataError(f"{source}: it has no class '{pattern}', only {with_counts(counts)}")
            for member in members:
                if chosen.setdefault(member, merged or member) != (merged or member):
                    raise DataError(f"the class '{member}' cannot be both '{chosen[member]}' and '{merged or member}'")
    classes = chosen | {name: chosen.get(usual) for name, usual in spellings.items()}
    if counts[""]:
        results = set(chosen.values())
        if len(results) > (1 if choices else 0):
            raise DataError(
                f"{source}: some of its boxes have no class. Name them, or choose one of its classes with --class: "
                f"{with_counts(counts)}"
            )
        classes[""] = next(iter(results), "")
    return classes
