"""Read a request's tags, and write an answer's."""

from __future__ import annotations

import struct
from functools import lru_cache
from typing import Any

from bacpypes3.basetypes import ErrorClass, ErrorCode
from bacpypes3.primitivedata import CharacterString

NULL, UNSIGNED, REAL, TEXT, ENUMERATED, OBJECT = 0, 2, 4, 7, 9, 12
INVALID_TAG, MISSING_PARAMETER, OUT_OF_RANGE, TOO_MANY, NO_SUCH_SERVICE = 4, 5, 6, 7, 9
_CONTEXT, _EXTENDED, _OPENS, _CLOSES = 0x08, 5, 6, 7
_REAL = struct.Struct(">Bf")


class Reject(Exception):
    """The request is malformed. Its argument is the reject reason."""


class Abort(Exception):
    """The exchange cannot go on. Its argument is the abort reason."""


class Failure(Exception):
    """The request is understood, and cannot be done. `encoded` is the body of the error."""

    def __init__(self, group: str, code: str) -> None:
        self.code, self.encoded = code, _error(group, code)


@lru_cache
def _error(group: str, code: str) -> bytes:
    return encode(ErrorClass(group)) + encode(ErrorCode(code))


class Reader:
    """Takes context tags off the front of a request. Anything unexpected raises Reject."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    @property
    def done(self) -> bool:
        """Whether all has been read."""
        return self.at >= len(self.data)

    def finish(self) -> None:
        """Refuse whatever is left."""
        if not self.done:
            raise Reject(TOO_MANY)

    def _take(self, count: int) -> bytes:
        self.at += count
        if self.at > len(self.data):
            raise Reject(MISSING_PARAMETER)
        return self.data[self.at - count : self.at]

    def _contents(self) -> bytes:
        """Of the primitive tag that is next."""
        (first,) = self._take(1)
        self._take(first >> 4 == 15)
        length = 0 if first >> 3 == 0b00010 else first & 7  # a boolean is in the tag itself
        if length == _EXTENDED:
            (length,) = self._take(1)
            if length >= 254:
                length = int.from_bytes(self._take(2 if length == 254 else 4))
        return self._take(length)

    def optional(self, number: int) -> bytes | None:
        """The contents of this tag, if it is next."""
        if self.done or (first := self.data[self.at]) & 0xF8 != number << 4 | _CONTEXT:
            return None
        return None if first & 7 >= _OPENS else self._contents()

    def optional_number(self, number: int) -> int | None:
        """An unsigned number, an enumeration, a boolean or an object identifier, if it is next."""
        if (contents := self.optional(number)) is None:
            return None
        if not 1 <= len(contents) <= 4:
            raise Reject(INVALID_TAG)
        return int.from_bytes(contents)

    def number(self, number: int) -> int:
        """The same, where it is required."""
        if (found := self.optional_number(number)) is None:
            raise Reject(MISSING_PARAMETER if self.done else INVALID_TAG)
        return found

    def opens(self, number: int) -> None:
        """Take an opening tag."""
        if self._take(1) != opening(number):
            raise Reject(INVALID_TAG)

    def closes(self, number: int) -> bool:
        """Take a closing tag, if it is next."""
        found = not self.done and self.data[self.at] == number << 4 | _CONTEXT | _CLOSES
        self.at += found
        return found

    def value(self, number: int) -> tuple[int | None, bytes]:
        """A value between a pair of tags: its type and contents, or None if it is not one atom."""
        found = self.atoms(number)
        return found[0] if len(found) == 1 else (None, b"")

    def atoms(self, number: int) -> list[tuple[int | None, bytes]]:
        """All that is between a pair of tags. Only an application tag has a type."""
        self.opens(number)
        found: list[tuple[int | None, bytes]] = []
        depth = 0
        while depth or not self.closes(number):
            (first,) = self._take(1)
            if first & 7 >= _OPENS:
                depth += 1 if first & 7 == _OPENS else -1
                if depth < 0 or not first & _CONTEXT:
                    raise Reject(INVALID_TAG)
                self._take(first >> 4 == 15)
                found.append((None, b""))
            else:
                self.at -= 1
                found.append((None if first & _CONTEXT else first >> 4, self._contents()))
        return found


def opening(number: int) -> bytes:
    """An opening tag."""
    return bytes((number << 4 | _CONTEXT | _OPENS,))


def enclosed(number: int, contents: bytes) -> bytes:
    """Between an opening and a closing tag."""
    return opening(number) + contents + bytes((number << 4 | _CONTEXT | _CLOSES,))


def _primitive(first: int, value: int, length: int = 0) -> bytes:
    length = length or (value.bit_length() + 7) // 8 or 1
    return (((first | length) << 8 * length) | value).to_bytes(length + 1)


def context(number: int, value: int) -> bytes:
    """An unsigned number, an enumeration or a boolean under a context tag."""
    return _primitive(number << 4 | _CONTEXT, value)


def context_object(number: int, identifier: int) -> bytes:
    """An object identifier under a context tag."""
    return _primitive(number << 4 | _CONTEXT, identifier, 4)


def application(kind: int, value: int) -> bytes:
    """An UNSIGNED, an ENUMERATED or an OBJECT."""
    return _primitive(kind << 4, value, 4 * (kind == OBJECT))


def real(value: float) -> bytes:
    """A single-precision number."""
    return _REAL.pack(REAL << 4 | 4, value)


def decoded(contents: bytes) -> str:
    """A string's contents, whose first octet names its character set."""
    encoding = {3: "utf-32-be", 4: "utf-16-be", 5: "latin-1"}.get(int.from_bytes(contents[:1]))
    try:
        return contents[1:].decode(encoding or "utf-8")
    except UnicodeDecodeError:  # older devices send their own code page as set 0
        return contents[1:].decode("latin-1")


@lru_cache(maxsize=4096)
def text(value: str) -> bytes:
    """A string, in UTF-8."""
    return encode(CharacterString(value))


def encode(value: Any) -> bytes:
    """Any value of bacpypes3's."""
    return bytes(value.encode().encode().pduData)
