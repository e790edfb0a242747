"""Putting users' text into messages and tables, where it must stay text."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", " ")


def printable(text: str) -> str:
    """Text in which no character can steer a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def as_csv_text(text: str) -> str:
    """A spreadsheet would run "=1+1" as a formula. It takes an apostrophe before it to mean text."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def as_csv_path(name: str) -> str:
    """A spreadsheet would run a name such as "=1+1.jpg". With "./" before it, it is text and still the same file."""
    return f"./{name}" if name.startswith(_FORMULA_STARTS) else name


def listed(heading: str, lines: list[str], most: int = 20) -> str:
    more = [f"and {len(lines) - most:,} more"] if len(lines) > most else []
    return "\n  ".join([heading, *lines[:most], *more])
