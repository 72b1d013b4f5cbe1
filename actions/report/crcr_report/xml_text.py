"""An XML file's text, without what XML forbids. Tools copy a test's output into their reports as it came."""

from __future__ import annotations

import io
import json
import re
from typing import BinaryIO, Iterator

CHUNK = 1024 * 1024

# A file that declares none of these is Unicode.
_CODE_PAGE = re.compile(
    rb"""\s*<\?xml[^>]*encoding\s*=\s*["']((?:iso|latin|windows|cp|koi|shift|euc|gb|big)[\w-]*)""", re.IGNORECASE
)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_REFERENCE = re.compile("&#(?:x([0-9a-fA-F]{1,4})|([0-9]{1,5}));")
_LONGEST_REFERENCE = len("&#x001B;")


def utf8_chunks(file: BinaryIO) -> Iterator[bytes]:
    """A forbidden character is spelt as pytest spells it: the escape character is #x1B."""
    head = file.read(200)
    file.seek(0)
    declared = _CODE_PAGE.match(head)
    with io.TextIOWrapper(file, declared[1].decode() if declared else json.detect_encoding(head), "replace") as text:
        chunk = text.read(CHUNK).lstrip()
        while chunk:
            more = text.read(CHUNK)
            # A reference must not be cut in two.
            if more and (cut := chunk.rfind("&", -_LONGEST_REFERENCE)) >= 0:
                chunk, more = chunk[:cut], chunk[cut:] + more
            yield _CONTROL.sub(_spelt, _REFERENCE.sub(_allowed_reference, chunk)).encode()
            chunk = more


def _spelt(control: re.Match[str]) -> str:
    return f"#x{ord(control[0]):02X}"


def _allowed_reference(reference: re.Match[str]) -> str:
    control = _CONTROL.match(chr(int(reference[1], 16) if reference[1] else int(reference[2])))
    return _spelt(control) if control else reference[0]
