"""Going on with a file of results that was left unfinished."""

import json
from pathlib import Path

from facesweep.errors import OutputError
from facesweep.io.results import Record


def prepare_to_resume(path: Path) -> set[str]:
    """The names that a JSON lines file has finished. What it had only begun, a line or a video, is cut off."""
    done: set[str] = set()
    whole = last_start = 0
    last_record: Record = {}
    with path.open("rb+") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n") and b'{"image"'.startswith(line[:8]):
                break
            try:
                record = json.loads(line)
                if record["image"] != last_record.get("image"):
                    last_start = whole
                done.add(record["image"])
                whole, last_record = whole + len(line), record
            except (ValueError, LookupError, TypeError):
                raise OutputError(f"{path}, line {number}: this is not a result, so the file is left alone") from None
        if "frame" in last_record:
            done.remove(last_record["image"])
            whole = last_start
        file.truncate(whole)
        if whole and file.seek(whole - 1) and file.read(1) != b"\n":
            file.write(b"\n")
    return done
