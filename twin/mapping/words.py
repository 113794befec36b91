"""Split a building system's name into words, and tag each from the vocabulary."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from twin.mapping.vocabulary import FLUIDS, FOREIGN, QUANTITIES, SENSES, SIDES, TAGS, UNITS

_LONGEST_NAME, _LONGEST_WORD, _LONGEST_PHRASE = 300, 40, 6
_CHANGE_OF_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_MIXED_CASE = r"([kK]Wh?|(?<=[A-Z]{2})d[PT])(?![a-z])|kW(?=h)|OnOff"
_WATERS = FLUIDS | {"evaporator"}
# Letters that mean something only by what stands next to them.
_BEFORE_A_FLUID = {"p": "primary", "s": "secondary", "e": "entering", "l": "leaving"}
_FLOWS = ("m", "v", "f", "g")
_CIRCUITS = ("primary", "secondary")
_POWERED = {"chiller", "pump", "tower", "it", "total", "fan", "compressor"}
_AFTER_TEMP = {"s": "supply", "r": "return", "i": "entering", "o": "leaving"}
_AFTER_A_FLUID = {"s": "supply", "r": "return", "p": "pump", "f": "flow", "t": "temp"}
_AFTER_A_FLUID |= {"st": "supply temp", "rt": "return temp", "v": "valve"}
_AFTER_A_FLUID |= {"e": "entering", "i": "entering", "o": "leaving"}
_AFTER_A_SIDE = {"p": "pressure", "f": "flow", "t": "temp"}
_ELSEWHERE = {"s": "status", "st": "status", "t": "temp", "rt": "cooling", "p": "pump"}
_SUFFIXES = {"c": "enable", "o": "speed command"}  # as in Metasys: "CHWP1-C"
_LONG = [word for word in TAGS if len(word) > 5 and word.isascii()]
# Short words that are enough to show an abbreviation: anywhere in it, and before one more word.
_SOLID = ("cw", "cd", "fw", "kw", "dp")
_LEADING = ("ch", "ct", "cd", "oa", "sa", "da", "ra", "wb")
_LETTERS = {*_BEFORE_A_FLUID, *_AFTER_A_FLUID, *_FLOWS}
# Two letters that say nothing would spell too much: ECHWT is not EC, HW and T.
_PIECES = _LETTERS | {w for w in TAGS if len(w) != 2 or not w.isascii() or TAGS[w] != {"filler"}}
_NOT_PIECES = "ap bm cv eat eg lat pcw pd pin ramp rs acs ar bac bag cet cit cot del dep der "
_NOT_PIECES += "des ecs eet ein elt est fu ida ist ol ore pot rat rit sai ti tp vel vf"
_PIECES -= set(_NOT_PIECES.split())  # likewise
_WAYS_TRIED = 4
_NUMERALS = "一二三四五六七八九十"
# What is picked out of letters that are otherwise unknown. East Asian scripts have no spaces.
_ASIAN = sorted((word for word in TAGS if word[0] > "\u2e80"), key=len, reverse=True)
_INSIDE = [word for word in _LONG if len(word) < 12 and "filler" not in TAGS[word]]
# The rest of a compound such as "Nennleistung" changes its meaning.
_INSIDE = [word for word in _INSIDE if word not in FOREIGN or "other" in TAGS[word]]
_INSIDE.sort(key=len, reverse=True)
_INSIDE += ["outdr", "power", "speed", "alarm", "pump", "temp", "flow", "evap", "chw", "cdw", "alm"]
_STEMS = re.compile(f"({'|'.join(_INSIDE + _ASIAN)})")


class Word(NamedTuple):
    """A word with no tags is not understood. A number, or a lone letter, has the tag "id"."""

    text: str
    tags: frozenset[str] = frozenset()
    unit: str = ""
    own: str = ""
    """The site's equipment, row or rack that it is the name of."""
    subject: str = ""
    """The tag for that equipment's kind."""


def chunks(name: str) -> list[str]:
    """Split at punctuation, at changes of case and around numbers."""
    name = unicodedata.normalize("NFKC", name[:_LONGEST_NAME])
    name = re.sub(f"[{_NUMERALS}](?=[号號#])", lambda at: str(_NUMERALS.index(at[0]) + 1), name)
    # Niagara's and URLs' escapes, an OPC UA namespace, "No." and a Portuguese "of"
    name = re.sub(r"\$[0-9a-f]{2}|%20|^ns=\d+;s=|(?<!信)[号號]|호기?| d[ao] (?=\D)", " ", name)
    name = re.sub(r"(?<![^\W_])[AB][IV][ _:-]?\d+", " ", name)  # a BACnet object's number
    name = re.sub(r"(?i)trend ?\d+|\.F_CV$|(?<![^\W_])\d+ ?min(ute)?s?\W*$", " ", name)  # its log's
    name = re.sub(r"(?i)(chiller|pump|tower)s(?=[\W_]*\d)", r"\1", name).replace("%", " pct ")
    name = re.sub(r"(?i)(?<![a-z])l(/s(ec)?\b|_s$)", " lps", name)
    name = re.sub(
        r"(?i)(?<![a-z])(s[/_]s|[osr]/a|[wd]/b|d/p)(?![a-z])", lambda at: at[0][::2], name
    )
    name = re.sub(r"(?i)(?<![^\W_])(3p|(3|three)[ _-]?(ph(ase)?|way))(?![a-z])", " ", name)
    name = re.sub(_MIXED_CASE, lambda found: f" {found[0].lower()} ", name)
    parts = []
    for run in re.findall(r"[一-鿿]+|[^\W\d_一-鿿]+|[0-9]+", name):
        parts += [run] if run.lower() in TAGS else _CHANGE_OF_CASE.split(run)
    return [part.lower() for part in parts]


def spelling(parts: list[str]) -> str:
    """What "CH-1", "Ch 01" and "ch1" have in common."""
    return "".join(f"<{part.lstrip('0')}>" if part.isdigit() else part for part in parts)


def split(name: str, own: Mapping[str, Word]) -> list[Word]:
    """The words of a name. `own` has the site's names, by `spelling` or else letter for letter."""
    parts, at, found = chunks(name), 0, list[Word]()
    while at < len(parts):
        for size in range(min(_LONGEST_PHRASE, len(parts) - at), 0, -1):
            run = parts[at : at + size]
            if word := own.get("".join(run)) or own.get(spelling(run)):
                found.append(word)
                break
            phrase = "".join(run)
            if size > 1 and phrase in TAGS and _may_join(run):
                found.append(plain(phrase))
                break
        else:
            pair = parts[at : at + 2]  # a change of case may fall inside a word, as in "ChWS"
            is_one = "".join(pair) in name.lower() and not _is_known(pair[-1])
            is_one = is_one and len(pair) > 1 and _is_known("".join(pair))
            if is_one and len(pair[1]) > 2:  # and not in "PumpRaw", which would be return air
                is_one = _run_together("".join(pair))[0].text != pair[0]
            size = 2 if is_one else 1
            found += _after_own("".join(pair[:size]), own)
        at += size
    return with_senses(_in_context(found))


def _after_own(text: str, own: Mapping[str, Word]) -> tuple[Word, ...]:
    """A loop's own name may begin an abbreviation as any water's does: "ERWST".

    Letters that spell nothing may still hold a word, as "CCHWST" does.
    """
    for size in range(3, len(text)) if not _is_known(text) or text[:3] in own else ():
        if (loop := own.get(text[:size])) and loop.subject == "header":
            water, *rest = _run_together("chw" + text[size:])
            if water.text == "chw":
                return loop, *rest
    if _is_known(text):
        return _run_together(text)
    return tuple(word for part in _STEMS.split(text) if part for word in _run_together(part))


def _may_join(run: list[str]) -> bool:
    """A lone letter is a word of its own, as in "TES T", unless it ends a stub, as in "ChW"."""
    if "".join(run) in UNITS:
        return run[0] != "kw" or len(run[1]) > 1  # "kW T" is a total, and "kW R" a phase
    return min(map(len, run[:-1])) > 1 and (
        run[-1].isdigit() or len(run[-1]) > 1 or len(run[0]) < 3
    )


def with_senses(words: list[Word]) -> list[Word]:
    """Choose among each word's senses by the rest of the name."""
    usual = [plain(each.text) if each.text in SENSES and not each.own else each for each in words]
    return [_sense(word, usual) for word in usual]


def _sense(word: Word, words: list[Word]) -> Word:
    if word.own or word.text not in SENSES:
        return word
    rest = frozenset().union(*(each.tags for each in words if each is not word))
    rest |= {"foreign" for each in words if each.text in FOREIGN and len(each.text) > 4}
    senses = (tags for beside, tags in SENSES[word.text] if beside & rest)
    return word._replace(tags=next(senses, word.tags))


def plain(text: str) -> Word:
    """A word as the vocabulary has it."""
    return Word(text, TAGS.get(text, frozenset()), UNITS.get(text, ""))


@lru_cache(maxsize=65536)
def _run_together(text: str) -> tuple[Word, ...]:
    """The fewest known words that spell all of it, or else itself."""
    if text in TAGS or text.isdigit() or len(text) > _LONGEST_WORD:
        return (plain(text),)
    if len(text) > 4 and text[-1] == "s" and not TAGS.get(text[:-1], _WATERS) & _WATERS:
        return (plain(text[:-1]),)  # a plural
    best: dict[int, list[tuple[str, ...]]] = {0: [()]}
    for end in range(1, len(text) + 1):
        ways = [
            (*way, text[start:end])
            for start in range(end)
            if text[start:end] in _PIECES
            for way in best[start]
        ]
        best[end] = sorted(ways, key=_awkwardness)[:_WAYS_TRIED]
    for way in best[len(text)]:
        if len(way) > 1 and _is_abbreviation(words := [plain(piece) for piece in way]):
            return tuple(words)
    return (_respelt(text),)


def _awkwardness(pieces: tuple[str, ...]) -> tuple[int, ...]:
    """Few pieces are best, then ours (CHW S FLOW, not CHW SF LOW), then long ones first."""
    others = sum("other" in TAGS.get(piece, ()) for piece in pieces)
    return len(pieces), others, *(-len(piece) for piece in pieces)


def _is_known(text: str) -> bool:
    words = _run_together(text)
    return len(text) < 2 or text.isdigit() or len(words) > 1 or bool(words[0].tags)


def _respelt(text: str) -> Word:
    """The word of which it is the start, the consonants or a misspelling, if just one is."""
    if len(text) < 4 or not text.isascii():
        return Word(text)
    near = [word for word in _LONG if word.startswith(text) and len(word) < 1.7 * len(text)]
    near += [word for word in _LONG if word[0] + re.sub("[aeiou]", "", word[1:]) == text]
    if not near and len(text) > 8:
        alike = [word for word in _LONG if word[:2] == text[:2] and abs(len(word) - len(text)) < 2]
        near = difflib.get_close_matches(text, alike, 1, 0.85)
    return plain(near[0]) if len({TAGS[word] for word in near}) == 1 else Word(text)


def _is_abbreviation(words: list[Word]) -> bool:
    """Any word can be spelt from short pieces, so these must have some substance."""
    if re.fullmatch(r"[elsr]?wt", "".join(word.text for word in words)):
        return True
    solid = any(len(word.text.encode()) > 2 or word.text in _SOLID for word in words)
    solid |= len(words) == 2 and words[0].text in _LEADING and words[1].text != "w"
    read = _in_context(words)
    # A state comes last, and W for water never first: "stop" is not the status of a top.
    is_early = any(word.text in _LETTERS and "status" in word.tags for word in read[:-1])
    is_early |= words[0].text == "w"
    return solid and not is_early and all(word.tags - {"id"} for word in read)


def _in_context(words: list[Word]) -> list[Word]:
    """Tag the numbers, and the letters that their neighbours explain."""
    done: list[Word] = []
    for word, after in zip(words, [*words[1:], Word("")], strict=False):
        before, text = done[-1] if done else Word(""), word.text
        if word.tags or word.own:
            done.append(word)
            continue
        water = after.tags & FLUIDS or after.text in ("w", "chp")
        ends_temp = before.tags & {"temp", *_CIRCUITS} and any("temp" in w.tags for w in done[-2:])
        ends_name = not after.text or after.unit or after.text == "active"
        follows = before.tags & (_WATERS | SIDES) or {before.subject} & {"header"}
        is_fan = "fan" in before.tags
        if follows & SIDES and text in _AFTER_A_SIDE:
            tags = _AFTER_A_SIDE[text]
        elif (follows and not follows & SIDES and text in _AFTER_A_FLUID) or (
            after.text == "w" and text in ("s", "r")
        ):
            tags = _AFTER_A_FLUID[text]
        elif water and text in _BEFORE_A_FLUID:
            tags = _BEFORE_A_FLUID[text]
        elif text in _FLOWS and after.tags & {*_WATERS, *_CIRCUITS}:
            tags = "maybe_flow"
        elif ends_temp and text in _AFTER_TEMP:
            tags = _AFTER_TEMP[text]
        elif text in ("t", "rt") and "power" in before.tags:
            tags = "total" if text == "t" else "other"
        elif text in ("c", "f") and "temp" in before.tags:
            done.append(Word(text, before.tags, f"deg{text.upper()}"))
            continue
        elif text == "p" and "difference" in before.tags:
            tags = "pressure"
        elif text == "p" and (after.tags & _POWERED or after.text in ("el", "elec")):
            tags = "power"  # as in "P_chiller"
        elif text == "p" and ends_name and (before.subject or before.tags & {"chiller", "id"}):
            tags = "pump" if any(each.tags & QUANTITIES for each in done) else "power"
        elif text in _SUFFIXES and not after.text and (before.text[-1:].isdigit() or is_fan):
            tags = _SUFFIXES[text]
        elif text == "o" and not after.text and before.tags & {"valve", "cooling"}:
            tags = "valve command"
        elif text in _ELSEWHERE and (text != "p" or after.text.isdigit()):
            tags = _ELSEWHERE[text]
        else:
            tags = "id" if text.isdigit() or len(text.encode()) == 1 else ""
        done.append(Word(text, frozenset(tags.split()), "ton" if tags == "cooling" else ""))
    return done
