"""What a name says: which equipment it is about, which one of them, and what of it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from twin.mapping.vocabulary import FLUIDS, QUANTITIES, SIDES, TAGS, TITLES
from twin.mapping.words import Word, plain

EQUIPMENT = (
    *("pump", "cdu", "crah", "tank", "expansion", "tower", "chiller", "exchanger", "economizer"),
    *("dry_cooler", "transfer_switch", "ups", "generator", "switchboard", "rack", "aisle"),
    *("utility", "weather"),
)
# Buildings have many of these that are not in the cooling plant, such as a "Jockey Pump".
_GENERIC = ("pump", "tank", "exchanger")
MACHINES = ("chiller", "tower", "crah", "cdu")
# Before one of those machines, these name its room, its system or its supply.
_FOLDERS = frozenset(
    {"chiller", "tower", "utility", "switchboard", "mechanical", "fan", "air", "it", "weather"}
    | {"top", "middle", "bottom", "cold"}
)
_DUTIES = frozenset(("condenser", "cw", "primary", "secondary", "booster"))
_LABELS = frozenset(("rack_label", "row_label"))
# A number after one of these is that of a part, and not of the equipment.
PARTS = frozenset(("compressor", "fan", "valve", "battery", "gpu", "pump"))
_HEADS = QUANTITIES | {"setpoint", "command"}
# Few things have these, so an unknown word beside one seldom makes it another point.
_TELLING = SIDES | {"power", "wet", "pue", "speed", "running", "dp"}
_MEANINGLESS = frozenset(("id", "filler", "header", "facility", "place"))


class Phrase(NamedTuple):
    subject: str
    """The tag of its equipment, if it names any."""
    own: str
    """That equipment, if it has the site's own name for it."""
    ids: tuple[str, ...]
    label: str
    """Of a rack or a row."""
    building: str
    tags: frozenset[str]
    extra_ids: tuple[str, ...]
    """Any that come later, such as a sensor's or a compressor's."""
    path: tuple[str, ...]
    """The numbers and the unknown words that come first, and say where it is."""
    unknown: tuple[str, ...]
    """Other words that are not understood."""
    qualifiers: tuple[str, ...]
    """Those that may make it something else, as in "Jockey Pump" and "Purge Status"."""
    unit: str
    texts: frozenset[str]
    assumed: bool = False
    """It was completed by a usual meaning."""

    @property
    def family(self) -> tuple[str, frozenset[str]]:
        """The equipment that is numbered together with it."""
        return self.subject, self.tags & _DUTIES if self.subject == "pump" else frozenset()


def read_phrase(words: list[Word], buildings: Collection[str]) -> Phrase:
    """`buildings` has the letters of the site's, if it has several."""
    words = _one_fluid(_without_common_names(_without_legend(words)))
    at, subject = _subject(words)
    words = _without_folders(words, at, subject)
    start = _path_length(words, at if subject else -1)
    tags, path, unknown, extra = set[str](), list[str](), list[str](), list[str]()
    label = next((word for word in words if word.tags & _LABELS), Word(""))
    ids: list[str] = []
    building, qualifiers = "", list[str]()
    said = frozenset().union(*(word.tags for word in words))
    last = max((place for place, word in enumerate(words) if word.tags & _HEADS), default=-1)
    is_full = bool(said & _TELLING or (subject and said & FLUIDS))
    for place, word in enumerate(words):
        leads = place < start or (bool(subject) and place < at)
        if "id" in word.tags:
            text = word.text.lstrip("0") or "0"
            if leads and text.upper() in buildings:
                building = text.upper()
            elif leads:
                path.append(text)
            elif subject and _is_its_number(words, at, place, bool(ids)):
                ids.append(text)
            else:
                extra.append(text)
        elif word.tags <= {"place"} or (place < start and _is_vague(word)):
            path += [word.text] * leads
            unknown += [word.text] * (not leads)
            if leads:
                qualifies = place == at - 1 and subject in _GENERIC and not words[at].own
                qualifies = qualifies and words[at].tags == {subject}
            else:
                is_word = len(word.text.encode()) > 2 and not word.tags
                qualifies = is_word if place > last >= 0 else not is_full  # as in "Temp Slope"
            qualifiers += [word.text] * qualifies
        else:
            # "Bldg 4" before a chiller says where it is.
            tags |= word.tags - _LABELS - (_MEANINGLESS if subject and leads else {"filler"})
    if subject in ("chiller", "tower", "pump", "crah", "weather"):
        label = Word("")  # "B1" is a building or a basement, though a rack is called that too
    if "row" in tags and (subject in ("aisle", "rack", "cdu") or label.own):
        tags.remove("row")
    if subject == "aisle" and not (ids or label.own):
        ids = path[-1:]
    if subject and path and not ids and _is_numbered_first(words, at):
        ids = [path.pop()]
    own = words[at].own if at >= 0 else ""
    if not subject and "rack_label" in label.tags:
        subject = "valve" if "valve" in tags else "rack"
    tags |= {"named"} if own else set()
    unit = next((word.unit for word in reversed(words) if word.unit), "")
    rest = (tuple(extra), tuple(path), tuple(unknown), tuple(qualifiers))
    about = (subject, own, tuple(ids), label.own, building)
    return Phrase(*about, frozenset(tags), *rest, unit, frozenset(w.text for w in words))


def _without_folders(words: list[Word], at: int, subject: str) -> list[Word]:
    """Take the meaning from the words that only lead to it, as in "Utility Plant/CT-1/Fan kW"."""
    found = list(words)
    is_one = bool(subject) and (bool(words[at].own) or (at, subject) in _numbered(words))
    has_water = any(word.tags & FLUIDS for word in words)
    for place, (word, after) in enumerate(pairwise(words)):
        is_numbered, leads = after.text.isdigit(), bool(subject) and place < at
        if word.text in TITLES:
            rest = words[(at if leads else place) + 1 :]
            said = {tag for each in rest if is_numbered or not each.unit for tag in each.tags}
            is_loop = has_water and not subject
            is_folder = bool(said & (QUANTITIES if leads else {"temp", "flow", "dp"}))
            is_folder &= leads or is_loop
        elif not (leads and is_one) or word.own:
            is_folder = leads and word.tags == {"chiller"} and subject == "expansion"
        elif is_numbered:
            is_folder = word.text == "p" or word.tags == {"switchboard"}  # its plant or its supply
        elif word.tags == {"chilled"}:
            is_folder = subject == "tower" or (subject == "pump" and bool(words[at].own))
        elif subject in _GENERIC:
            is_folder = word.tags == {"chiller"} and (has_water or bool(words[at].own))
        else:
            is_folder = subject in MACHINES and bool(word.tags) and word.tags <= _FOLDERS
        if is_folder:
            found[place] = Word(word.text)
    return found


def _without_legend(words: list[Word]) -> list[Word]:
    """Leave out what its states mean, as in "Run Status (0=Off, 1=On)"."""
    for place, (word, after) in enumerate(pairwise(words), 1):
        is_legend = after.text in ("0", "1") and sum(w.text.isdigit() for w in words[place:]) > 1
        if is_legend and word.tags & {"status", "running", "enable"}:
            return words[:place]
    return words


def _without_common_names(words: list[Word]) -> list[Word]:
    """A site's unit that is called "BYPASS" is not meant in "UPS-1 On Bypass"."""
    common = [plain(w.text.lower()) if w.own and w.text.lower() in TAGS else w for w in words]
    return common if any(word.subject for word in common) or _numbered(common) else words


def _one_fluid(words: list[Word]) -> list[Word]:
    """In "CHW System/CWS Temp" the first fluid names only the plant."""
    fluids = [place for place, word in enumerate(words) if word.tags & FLUIDS]
    if not fluids or words[fluids[-1]].tags & {"chilled"}:
        return words
    return [
        Word(word.text, frozenset(["filler"])) if word.tags == {"chilled"} else word
        for word in words
    ]


def _is_vague(word: Word) -> bool:
    """Its tags were guessed from a letter or two, as for the "St" of an address."""
    return not word.own and (len(word.text.encode()) == 1 or word.text not in TAGS)


def _path_length(words: list[Word], subject: int) -> int:
    """How many words at the start say only where it is."""
    length, has_begun = 0, False
    for place, word in enumerate(words):
        if place == subject or (word.tags - _MEANINGLESS and not _is_vague(word)):
            break
        has_begun |= word.tags <= {"place", "filler"}
        if word.tags <= {"place"} or ("id" in word.tags and (has_begun or place == length)):
            length = place + 1
    return length


def _subject(words: list[Word]) -> tuple[int, str]:
    """The last equipment that has its own name or a number, or else the most specific."""
    named = [(place, word.subject) for place, word in enumerate(words) if word.subject]
    place, tag = max(named + _numbered(words), default=next(_equipment(words), (-1, "")))
    return place, "" if tag == "header" else tag


def _equipment(words: list[Word]) -> Iterator[tuple[int, str]]:
    """The places and tags of the words for equipment, with the most specific first."""
    said = frozenset().union(*(word.tags for word in words))
    said -= {"pump"} if "cdu" in said else set()  # it has its own
    for tag in filter(said.__contains__, EQUIPMENT):
        for place, (word, after) in enumerate(zip(words, [*words[1:], Word("")], strict=False)):
            is_loop = tag == "tower" and after.text in ("water", "loop")
            if tag in word.tags and not word.own and not is_loop:
                yield place, tag


def _numbered(words: list[Word]) -> list[tuple[int, str]]:
    return [
        (place, tag)
        for place, tag in _equipment(words)
        if tag != "weather"
        and "evaporator" not in words[place].tags
        and any("id" in word.tags for word in words[place + 1 : place + 2])
    ]


def _is_numbered_first(words: list[Word], subject: int) -> bool:
    """As in "2# Chilled Water Pump", which is the rule in Chinese."""
    start = subject
    while start and (
        words[start - 1].tags & {"filler", *FLUIDS, *_DUTIES} or not words[start - 1].text.isascii()
    ):
        start -= 1
    is_custom = start == 1 or words[start - 2].text == "no" or not words[subject].text.isascii()
    return bool(start) and words[start - 1].text.isdigit() and is_custom and not words[subject].own


def _is_its_number(words: list[Word], subject: int, place: int, has_one: bool) -> bool:
    """It follows the equipment's word, as in "CH No. 2", or else ends the name."""
    between = words[subject + 1 : place]
    if words[subject].own:
        return False
    if all("id" in word.tags or word.text in ("no", "num", "unit") for word in between):
        return True
    if "cdu" in words[subject].tags and [word.tags for word in between] == [{"row_label"}]:
        return True  # "CDU-R1A"
    if words[place].text.isdigit() and not any(word.tags for word in between):
        return True  # "CH-RF-2"
    is_last = words[place].text.isdigit() and all(
        word.unit or word.tags <= {"filler", "drive"} for word in words[place + 1 :]
    )
    is_tank = "tank" in words[subject].tags and any("temp" in word.tags for word in words)
    is_part = bool(words[place - 1].tags & PARTS - words[subject].tags)
    is_next = all(word.tags <= {"filler", "drive", *FLUIDS} and word.tags for word in between)
    if "tower" in words[subject].tags and place == subject + 2 and "fan" in between[0].tags:
        return not has_one  # "CT Fan 2" is the second tower
    return (is_last or is_next) and not (has_one or is_tank or is_part)
