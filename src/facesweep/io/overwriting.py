"""Which existing files an output may replace."""

from pathlib import Path

from facesweep.errors import OutputError
from facesweep.io.folders import is_video
from facesweep.io.pictures import is_our_picture


def check_replaceable(target: Path, source: Path, overwrite: bool) -> None:
    """Our own earlier outputs may be replaced, other files only on request, and the input never."""
    if not target.exists():
        return
    if source.exists() and target.samefile(source):
        raise OutputError(f"{target}: the output would overwrite its input")
    if is_video(target):
        from facesweep.io.video import is_our_video as is_ours
    else:
        is_ours = is_our_picture
    if not (overwrite or is_ours(target)):
        raise OutputError(f"{target}: it exists and facesweep did not write it. Use --overwrite to replace it")
