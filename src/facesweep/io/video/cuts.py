"""Telling from a file's own structure that its end is missing. Most demuxers take a cut for the end."""

import os
from collections.abc import Callable
from typing import BinaryIO

type _Step = Callable[[bytes], int]
"""From the start of a part of a file, how far on the next begins, or 0 if that is not known."""
_HEADER_BYTES = 282  # the longest is an Ogg page's
_ASF_HEADER, _ASF_DATA = bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("3626b2758e66cf11")
_QUICKTIME_BOXES = (b"ftyp", b"styp", b"moov", b"mdat", b"moof", b"sidx", b"mfra", b"wide", b"free", b"skip", b"uuid")
_TRANSPORT_PACKET, _TRANSPORT_SYNC = 188, 0x47


def _quicktime(head: bytes) -> int:
    size = int.from_bytes(head[:4])
    return (int.from_bytes(head[8:16]) if size == 1 else size) * (head[4:8] in _QUICKTIME_BOXES)


def _matroska(head: bytes) -> int:
    # The Segment, then what a live recorder writes in one whose size it never knew: its children, and a Cluster's.
    if not (0x10 <= head[0] < 0x20 or head[0] in b"\xa0\xa3\xa7\xab\xbf\xe7\xec"):
        return 0
    name = 9 - head[0].bit_length()
    digits = 9 - head[name].bit_length() if name < len(head) else 1
    if digits > 8:
        return 0
    unknown = (1 << 7 * digits) - 1
    size = int.from_bytes(head[name : name + digits]) & unknown
    return name + digits + size * (size != unknown)


def _avi(head: bytes) -> int:
    size = int.from_bytes(head[4:8], "little")
    return 8 + size if head.startswith(b"RIFF") and size != 0xFFFFFFFF else 0


def _asf(head: bytes) -> int:
    return int.from_bytes(head[16:24], "little") * head.startswith((_ASF_HEADER, _ASF_DATA))


def _flash(head: bytes) -> int:
    if head.startswith(b"FLV"):
        return int.from_bytes(head[5:9]) + 4
    return (15 + int.from_bytes(head[1:4])) * (head[0] in (8, 9, 18))


def _ogg(head: bytes) -> int:
    segments = int.from_bytes(head[26:27])
    return (27 + segments + sum(head[27 : 27 + segments])) * head.startswith(b"OggS")


def _program_stream(head: bytes) -> int:
    if head.startswith(b"\0\0\1\xba"):
        return 14 + int.from_bytes(head[13:14]) % 8 if int.from_bytes(head[4:5]) >> 6 else 12
    if head.startswith(b"\0\0\1\xb9"):
        return 4
    return (6 + int.from_bytes(head[4:6])) * (head.startswith(b"\0\0\1") and head[3:4] > b"\xba")


_STEPS: dict[bytes, _Step] = {
    b"\x1aE\xdf\xa3": _matroska,
    b"RIFF": _avi,
    _ASF_HEADER: _asf,
    b"FLV": _flash,
    b"OggS": _ogg,
    b"\0\0\1\xba": _program_stream,
}


def _missing_bytes(file: BinaryIO) -> int:
    """By how much the file's last part is shorter than it says."""
    size, place = file.seek(0, os.SEEK_END), file.seek(0)
    head = file.read(_HEADER_BYTES)
    step = next((step for magic, step in _STEPS.items() if head.startswith(magic)), _quicktime)
    while place < size:
        file.seek(place)
        if not (length := step(file.read(_HEADER_BYTES))):
            return 0
        place += length
    return place - size


def _ends_inside_a_packet(file: BinaryIO) -> bool:
    """For a transport stream. Some kinds put 4 or 16 bytes between packets, and some recorders pad with zeros."""
    file.seek(max(file.seek(0, os.SEEK_END) - 1024, 0))
    tail = file.read()
    for stride, trailer in ((188, 0), (192, 0), (204, 16)):
        if set(tail[: len(tail) - trailer - _TRANSPORT_PACKET + 1][::-stride]) == {_TRANSPORT_SYNC}:
            return False
    return any(tail[-_TRANSPORT_PACKET:])


def sign_of_a_cut(file: BinaryIO, is_transport_stream: bool = False) -> str:
    """In words, or nothing if the file looks whole."""
    if is_transport_stream:
        return f"it ends inside a {_TRANSPORT_PACKET}-byte packet" * _ends_inside_a_packet(file)
    missing = _missing_bytes(file)
    return f"at least {missing:,} bytes are missing" if missing else ""
