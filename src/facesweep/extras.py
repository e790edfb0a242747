"""Checks for the optional parts of the installation."""

from importlib.util import find_spec

from facesweep.errors import MissingExtraError

_MODULES = {
    "train": ("scipy", "sklearn", "threadpoolctl", "yaml"),
    "video": ("av",),
    "cluster": ("distributed",),
}


def require_extra(extra: str) -> None:
    for module in _MODULES[extra]:
        if find_spec(module) is None:
            raise MissingExtraError(
                f"this needs facesweep's '{extra}' extra ({module} is not installed). "
                f'In a checkout of facesweep, run: pip install ".[{extra}]"'
            )
