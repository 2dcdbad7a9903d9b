"""The mark that tells our results from other files.

It is a comment inside the file, so it survives copying and needs no record elsewhere. It holds a
checksum of the file: a result that somebody has edited since is theirs.
"""

import os
import re
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from jaxtoon.media.png import png_chunk

_SUMMED_BYTES = 1 << 20  # at either end, so that a long video costs no more than a photo
_HEADER_BYTES = 64  # within which a format states its own length; they are then not summed
_SEGMENT = b"\x18S\x80g"  # the Matroska element that holds everything, before its 8-byte length


class Comment(NamedTuple):
    """How a format holds a mark: `wrap`ped, after `head` bytes or else before the last `tail`.

    `restate` gives the first bytes of a file that states its length, once it has grown to a size.
    """

    wrap: Callable[[bytes], bytes]
    head: int | None = None
    tail: int = 0
    restate: Callable[[bytes, int], bytes] | None = None

    def start(self, unmarked_size: int) -> int:
        return unmarked_size - self.tail if self.head is None else self.head


def _riff_length(header: bytes, size: int) -> bytes:
    return header[:4] + struct.pack("<I", size - 8)


def _segment_length(header: bytes, size: int) -> bytes:
    at = header.index(_SEGMENT) + len(_SEGMENT)
    return header[:at] + b"\1" + (size - at - 8).to_bytes(7)


def _blanks(text: bytes) -> bytes:
    """JSON has no comments, but allows spaces and tabs after a value."""
    return f"{zlib.crc32(text):032b}".replace("0", " ").replace("1", "\t").encode()


_HTML = Comment(lambda text: b"\n<!-- " + text + b" -->\n")
_BY_SIGNATURE = {
    # JPEG: a comment segment, after the JFIF header.
    rb"\xff\xd8\xff\xe0\0\x10": Comment(
        lambda text: b"\xff\xfe" + struct.pack(">H", len(text) + 2) + text, head=20
    ),
    rb"\x89PNG": Comment(lambda text: png_chunk(b"tEXt", b"Comment\0" + text), tail=12),
    rb"GIF8": Comment(lambda text: b"!\xfe" + bytes([len(text)]) + text + b"\0", tail=1),
    rb"RIFF....WEBP": Comment(
        lambda text: b"note" + struct.pack("<I", len(text)) + text, restate=_riff_length
    ),
    rb"P[56]\n": Comment(lambda text: b"# " + text + b"\n", head=3),
    # MP4, MOV, AVIF and HEIC: a free box. Matroska and WebM: a void element.
    rb"....ftyp": Comment(lambda text: struct.pack(">I", len(text) + 8) + b"free" + text),
    rb"\x1aE\xdf\xa3": Comment(
        lambda text: bytes([0xEC, 0x80 | len(text)]) + text, restate=_segment_length
    ),
    # TIFF, BMP and .npy state where their data lie, so readers never look past it.
    rb"II\*\0|MM\0\*|BM|\x93NUMPY": Comment(lambda text: text),
    rb"<!doctype html>": _HTML,
}
_BY_SUFFIX = {".md": _HTML} | dict.fromkeys((".json", ".jsonl"), Comment(_blanks, tail=1))


def add_mark(path: Path) -> None:
    """Mark a finished file in place. A format that cannot hold a mark is left as it is."""
    with path.open("rb+") as file:
        signature = file.read(_HEADER_BYTES)
        comment, size = _comment_for(signature, path), file.seek(0, os.SEEK_END)
        if comment is None or (start := comment.start(size)) < 0:
            return
        mark = comment.wrap(_text(_checksum(file, comment, start, start, size)))
        file.seek(start)
        rest = file.read()
        file.seek(start)
        file.write(mark + rest)
        if comment.restate:
            file.seek(0)
            file.write(comment.restate(signature, size + len(mark)))


def has_mark(path: Path) -> bool:
    """Whether the file was marked, and has not changed since."""
    with path.open("rb") as file:
        comment, size = _comment_for(file.read(_HEADER_BYTES), path), file.seek(0, os.SEEK_END)
        if comment is None:
            return False
        length = len(comment.wrap(_text(0)))
        if (start := comment.start(size - length)) < 0:
            return False
        expected = comment.wrap(_text(_checksum(file, comment, start, start + length, size)))
        file.seek(start)
        return file.read(length) == expected


def _comment_for(signature: bytes, path: Path) -> Comment | None:
    known = (c for pattern, c in _BY_SIGNATURE.items() if re.match(pattern, signature, re.DOTALL))
    return next(known, _BY_SUFFIX.get(path.suffix.lower()))


def _text(checksum: int) -> bytes:
    """Of even length, as a WebP chunk must be."""
    return b"made by jaxtoon %08x" % checksum


def _checksum(file: BinaryIO, comment: Comment, mark_start: int, mark_end: int, size: int) -> int:
    """Of the length and both ends of what lies before the mark, and of what lies after it."""
    checksum, first = 0, _HEADER_BYTES if comment.restate else 0
    for start, end in ((first, mark_start), (mark_end, size)):
        count = max(0, min(end - start, _SUMMED_BYTES))
        for place in (start, max(start, end - count)):
            file.seek(place)
            checksum = zlib.crc32(b"%d" % (end - start) + file.read(count), checksum)
    return checksum
