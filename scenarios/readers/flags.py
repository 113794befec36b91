"""Read what a log says of a sample's quality, and the words that it has for on and off."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from scenarios.readers.cells import Cells, looks_like_value
from scenarios.readers.headings import Heading, tidy_name

_PAIRS = (
    "on/off true/false yes/no active/inactive running/stopped run/stop start/stop started/stopped "
    "enabled/disabled enable/disable open/closed opened/close occupied/unoccupied occ/unocc "
    "alarm/normal ein/aus an/aus wahr/falsch ja/nein marche/arrêt vrai/faux verdadero/falso"
)
ON_OFF = {
    word: value
    for pair in _PAIRS.split()
    for word, value in zip(pair.split("/"), (1.0, 0.0), strict=True)
}
_BAD = re.compile(
    r"(?<!no.)fault|down|stale|null|disabled|bad|fail|off.?line|unreliable|invalid|questionable"
    r"|uncertain|doubtful|suspect|(?<!no.)error|out.?of.?service|comm\b|time.?out|hidden|\*f\*"
    r"|no.?(data|sensor)|not.?connected|(over|under).?range|(open|shorted).?loop|störung|ungültig"
    r"|not.?(ok|good|valid|reliable)|sensor.?(open|short)|(open|short(ed)?).?(sensor|circuit)",
    re.IGNORECASE,
)
_GOOD = re.compile(r"\{.*\}|\b(ok|good|valid|reliable|gut)\b|-n-|no.fault", re.IGNORECASE)
_HARMLESS = re.compile(r"normal|none|alarm|overrid|\*a\d?\*|online|^[-–]*$", re.IGNORECASE)
_MARK = re.compile(r"(?<=\S) *(-[A-Z]-|\*\w{1,4}\*)(?!\S)|(?<=\d) ?\?$")
_AFTER_NUMBER = re.compile(
    rf" [\[(]?(?:{_BAD.pattern}|ok\b|good|normal|alarm|overrid)", re.IGNORECASE
)
_HEADING = re.compile(
    r"(.*?)(trend|status|data|opc|value)?"
    r"(?:(quality|flags?|reliability|validity|integrity|qualität|questionable)|(status|state))(code)?\d*"
)
_BITS = re.compile(r"[\[{(]?([01tf])[,; ]*([01tf])[,; ]*([01tf])[,; ]*([01tf])[\]})]?")


def without_flags(cell: str) -> tuple[str, bool]:
    """A cell such as "68.8 °F {ok}" or "44.1 -N-" without its flags, and whether they are bad."""
    value, brace, flags = cell.partition("{")
    value = value.strip() if value.isprintable() else tidy_name(value)
    if brace or value[-1:].isdigit():
        return value, bool(brace and _BAD.search(flags))
    if mark := _MARK.search(value):  # any but those for normal and alarm casts doubt
        return value[: mark.start()], not (_GOOD.search(mark[0]) or _HARMLESS.search(mark[0]))
    if (word := _AFTER_NUMBER.search(value)) and looks_like_value(value):
        return value[: word.start()].rstrip(), bool(_BAD.search(value, word.start()))
    return value, False


def is_failure(word: str) -> bool:
    """Whether a word in place of a value says that it could not be read."""
    return bool(re.match(r"bad|i/o|comm fail|scan off|pt created|no result|calc fail", word, re.I))


def flag_owner(heading: Heading, cells: Cells, single: bool) -> str | None:
    """If a column holds flags: the key of the heading they are for, or "" if it names none.

    "Status" may as well be a chiller's, so its words must show otherwise, unless the table has a
    `single` column of values.
    """
    named = _HEADING.fullmatch(heading.key)
    if named and named[3] and not (named[1] and cells.mostly(_is_measure)):
        return named[1]
    if cells.mostly(lambda cell: cell[0] == "{" or _says_quality(cell)) and has_flag_words(cells):
        return named[1] if named else ""
    words = set(cells.sample)
    if not named or cells.mostly(looks_like_value):
        return "" if named and not named[1] and {"192"} <= words <= {"0", "192"} else None
    # An unfamiliar word does not unmake a column of flags, but "Running" shows it to be a state.
    familiar = set(filter(_says_quality, words))
    if not familiar or any(word.lower() in ON_OFF for word in words - familiar):
        return None
    usual = 2 * len(familiar) >= len(words) or not all(map(_BAD.search, familiar))
    return named[1] if (single and usual) or any(map(_GOOD.search, words)) else None


def has_flag_words(cells: Cells) -> bool:
    """Whether a column has words that only flags have."""
    return any(re.match(r"\{|good$|-n-", word, re.IGNORECASE) for word in cells.sample)


def _is_measure(cell: str) -> bool:
    """Whether a cell is a measurement, as in a column of air quality, and not a quality code."""
    return looks_like_value(cell) and cell not in ("0", "192", "1")


def _says_quality(cell: str) -> bool:
    found = _GOOD.search(cell) or _BAD.search(cell) or _HARMLESS.search(cell)
    return bool(found) and not looks_like_value(cell)


def flagged(heading: Heading, cells: Cells) -> tuple[NDArray[np.bool_], list[str]]:
    """The rows that a column of flags marks as bad, and the flags that are not understood."""
    texts = cells.as_text.texts
    opc, unknown = "192" in texts, []

    def is_bad(text: str) -> bool:
        plain = text.lower().replace("true", "t").replace("false", "f")
        if bits := _BITS.fullmatch(plain):  # BACnet: in alarm, fault, overridden, out of service
            return bits[2] in "1t" or bits[4] in "1t"
        if heading.key.endswith("questionable"):
            return plain in ("t", "1")
        if text.isdecimal() and heading.key.endswith("integrity"):  # Ignition's codes pass 255
            return not 192 <= int(text) <= 255
        if text.isdecimal() and opc:
            return int(text) & 0xC0 != 0xC0
        if text.isdecimal() and heading.key.endswith("validity"):  # WinCC: 1, or 8 and up if held
            return text != "1"
        if not (_says_quality(text) or len(texts) == 1):
            unknown.append(text)
        return bool(_BAD.search(text))

    return cells.each(is_bad), unknown
