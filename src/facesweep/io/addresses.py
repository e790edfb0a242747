"""Telling a stream's address from a file's name, and showing it without its secrets."""

import re

from facesweep.errors import ImageError

_SCHEME = r"[a-z][a-z0-9+.-]+:"
# A path folds the two slashes into one. A password may hold any character, so all up to the last @ goes.
_USER = re.compile(rf"^({_SCHEME}[/\\]+).*@", re.IGNORECASE | re.DOTALL)
# Cameras also take passwords in the query, or in a path that looks like one.
_SECRET_VALUE = re.compile(r"((?:pass|pas|pw|psw|token|key|secret|auth|sig|credential)[\w-]*=)[^&]*", re.IGNORECASE)


def is_address(name: object) -> bool:
    return isinstance(name, str) and re.match(f"{_SCHEME}//", name, re.IGNORECASE) is not None


def refuse_address(name: object) -> None:
    if is_address(name):
        raise ImageError(f"{without_secrets(str(name))}: an address is read only as a video to detect in")


def without_secrets(name: str) -> str:
    """An address without its user, password and tokens. Any other name stays as it is."""
    # The values go first, as one may hold an @, but not from the user's part, where they would take the host along.
    authority = re.match(rf"{_SCHEME}[/\\]+[^/\\?]*", name, re.IGNORECASE)
    if authority is None:
        return name
    return _USER.sub(r"\1", authority[0] + _SECRET_VALUE.sub(r"\1***", name[authority.end() :]))
