"""What a list of names shows as a whole: how its building names itself and numbers its plant."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import chain, pairwise, takewhile

from twin.mapping.evidence import Candidate
from twin.mapping.patterns import Pattern
from twin.mapping.phrase import EQUIPMENT, MACHINES, PARTS, Phrase, read_phrase
from twin.mapping.vocabulary import FLUIDS, QUANTITIES, SIDES, TITLES
from twin.mapping.words import Word, plain, split, with_senses

# The tags of a word that may be the building's own for a kind of machine.
_STEMS = (set[str](), {"id"}, {"air_handler", "other"})
# A list with several of these is of more than one machine.
_TOPICS = [{"weather"}, {"it", "pue"}, {"chilled", "warm"}, {"condenser", "cw"}, {"pump"}]
_TOPICS += [{"chiller"}, {"tower"}]
_NO_TITLES = SIDES | {"setpoint", "command", "pump", "valve", "primary", "secondary", "evaporator"}
_OWN_FLUID = {*FLUIDS, *EQUIPMENT, "it", "pue"} - {"pump", "tank", "chiller"}
_FILLER = frozenset(["filler"])
# What a list shows if any of its names fits.
_SHOWN_BY = {
    "HAS_PLANT": "chiller/chilled/condenser/cw/tower",
    "HAS_CHILLERS": "chiller/chilled",
    "HAS_CHILLED": "chilled/evaporator/cold",
    "HAS_CHILLED_METER": "chilled temp/flow !process",
    "HAS_IT": "it/pue",
    "HAS_INDOORS": "crah/aisle/rack/air_handler",
    "HAS_CHILLER_POWER": "chiller power !load",
    "HAS_CONDENSER_OUT": "chiller condenser/cw leaving !return",
    "HAS_CONDENSER_IN": "chiller condenser/cw entering",
    "HAS_BARE_INLET": "entering !chiller !chilled !condenser !cw !tower",
}
# What shows the kind of machine that a list is from, with the surest first.
_ALONE = {"crah": "air supply/return", "chiller": "evaporator/compressor"}
_ALONE |= {"generator": "fuel", "ups": "battery"}


class Habits:
    """`phrases` has each source's name and description, as they read beside the others."""

    def __init__(
        self,
        candidates: list[Candidate],
        own: Mapping[str, Word],
        buildings: Collection[str],
        counts: Mapping[str, int],
    ) -> None:
        words = [
            [split(text, own) for text in (each.name, each.description) if text]
            for each in candidates
        ]
        most = max(2, len(candidates) / 2)
        names = [each[0] for each in words if each and each[0]]
        _drop_titles(names, most)
        _drop_endings(names)
        _name_machines([text for each in words for text in each], counts)
        self.phrases = [[read_phrase(each, buildings) for each in texts] for texts in words]
        _drop_lone_ones(self.phrases)
        first = [each[0] for each in self.phrases if each]
        uses = Counter(text for each in first for text in {*each.unknown, *each.path})
        self.plant_words = {text for text, count in uses.items() if count > most}
        """Those that most names have, or that lead to the plant's equipment."""
        self.plant_words |= {text for each in first if _is_plant(each) for text in each.path}
        self.plant_words |= _labels(first) | TITLES

        every = [each for texts in self.phrases for each in texts]
        self.tags = frozenset().union(*(each.tags for each in every))
        self.secondary = {each.subject for each in every if "secondary" in each.tags}
        self.pumps = frozenset().union(*(each.tags for each in every if each.subject == "pump"))
        """All that is said of them."""
        self.pumps |= {"secondary"} if "process" in self.pumps else set()
        self.chillers = {(p.own, p.ids) for p in every if p.subject == "chiller"} - {("", ())}
        self.numbers = defaultdict[tuple[str, frozenset[str]], set[tuple[str, ...]]](set)
        for each in every:
            if ids := each.ids if each.subject else each.extra_ids * bool(each.tags & FLUIDS):
                self.numbers[each.family].add(ids)
        cw, condenser = (
            {(each.subject, each.tags - FLUIDS) for each in every if each.tags & FLUIDS == {fluid}}
            for fluid in ("cw", "condenser")
        )
        self.cw_is_not_condenser = bool(cw & condenser)
        """It has one point for both, as in "CH1_CW_FLOW" and "CH1_COND_FLOW"."""
        kinds = {each.subject for each in every} - {"", "weather"}
        shows = [kind for kind, signs in _ALONE.items() if _is_shown(signs, every)]
        self.machine = shows[0] if shows and kinds <= {shows[0]} else ""
        """The kind of which it is an export, if of one, and which it so need not name."""
        shown = {name: _is_shown(pattern, every) for name, pattern in _SHOWN_BY.items()}
        shown |= {"SEVERAL": counts["chiller"] > 1, "CDUS": counts["cdu"] > 0}
        is_of_one = len(self.chillers) == 1 or self.machine == "chiller"
        shown["OF_SEVERAL"] = shown["SEVERAL"] and not is_of_one
        self.facts = frozenset(name for name, is_so in shown.items() if is_so)
        """For `defaults.py`. The site has CDUS or SEVERAL chillers, or the list is OF_SEVERAL."""


def _is_shown(pattern: str, phrases: list[Phrase]) -> bool:
    return any(map(Pattern.of(pattern).holds, (each.tags for each in phrases)))


def _is_plant(phrase: Phrase) -> bool:
    is_ours = bool(phrase.own or phrase.tags & FLUIDS)
    is_hall = not phrase.subject and bool(phrase.tags & {"it", "pue"})
    return (
        phrase.subject in ("chiller", "tower") or is_hall or (phrase.subject == "pump" and is_ours)
    )


def _labels(phrases: list[Phrase]) -> set[str]:
    """Unknown words that go with many kinds of point, and so tell none from another."""
    uses = {(text, each.family, each.tags) for each in phrases for text in each.unknown}
    return {text for text, count in Counter(use[0] for use in uses).items() if count > 2}


def _drop_lone_ones(phrases: list[list[Phrase]]) -> None:
    """A further number tells parts apart, but "CH-2 Power 1" is the whole if there is no other."""
    kinds = Counter((p.own, p.ids, p.tags) for texts in phrases for p in texts[:1])
    counted = {p.subject for texts in phrases for p in texts if p.extra_ids == ("2",)}
    for texts in phrases:
        for place, each in enumerate(texts):
            is_lone = kinds[each.own, each.ids, each.tags] == 1 and not each.tags & PARTS
            if (
                is_lone
                and each.extra_ids == ("1",)
                and not each.unknown
                and each.subject not in counted
            ):
                texts[place] = each._replace(extra_ids=())


def _name_machines(names: list[list[Word]], counts: Mapping[str, int]) -> None:
    """Know a kind by what is said of it, as in "GF1 Evap Flow" and "AHU-1 Supply Air".

    The list must number no more than the site has, and call nothing else by that kind's name.
    """
    stems = defaultdict[str, list[tuple[list[Word], int]]](list)
    named = set[str]()
    for words in names:
        for place, (word, after) in enumerate(pairwise(words)):
            if _is_machine(words, place):
                named |= word.tags
            elif (
                _is_id(after)
                and word.text.isalpha()
                and (word.tags in _STEMS or word.text == "unit")
            ):
                stems[word.text].append((words, place))
    for stem, found in stems.items():
        numbers = {tuple(takewhile(_is_id, words[at + 1 :])) for words, at in found}
        said = {tag for words, at in found for word in words[at:] for tag in word.tags}
        has_both = "chilled" in said and (said & {"condenser", "cw"} or stem == "c")
        kind = "chiller" if has_both or "evaporator" in said else ""
        kind = "crah" if said & {"air", "air_handler"} else kind
        is_place = said & {"pump", "tower", "weather"}
        # Only a chiller has an evaporator and two waters, but an air handler may be an office's.
        fits = len(numbers) <= counts[kind] if kind == "chiller" else len(numbers) == counts["crah"]
        if kind and kind not in named and fits and len(numbers) > 1 and not is_place:
            for words, at in found:
                words[at] = plain(kind)


def _is_id(word: Word) -> bool:
    return "id" in word.tags


def _said(words: list[Word]) -> frozenset[str]:
    return frozenset().union(*(word.tags for word in words))


def _drop_titles(names: list[list[Word]], most: float) -> None:
    """Take the meaning from the words that begin most names, where the rest does without them.

    So "Boiler House/CH-1/kW" is a chiller's, and "AHU-1/CHWS Temp" is still an air handler's.
    """
    was_title = False
    for place in range(max(map(len, names), default=0)):
        texts = Counter(words[place].text for words in names if words[place:])
        if max(texts.values(), default=0) <= most:
            return
        text = texts.most_common(1)[0][0]
        names = [words for words in names if words[place:] and words[place].text == text]
        word, rests = names[0][place], [words[place + 1 :] for words in names]
        numbers = {rest[0].text for rest in rests if rest and _is_id(rest[0])}
        is_equipment = word.tags & {*EQUIPMENT, "air_handler"} or (numbers and "other" in word.tags)
        is_named = len(numbers) > 1 or (numbers and word.tags & {"chiller", "crah", "cdu"})
        if is_equipment and (word.own or is_named):
            return
        said = [*map(_said, rests)]
        has_machine = any(_is_machine(rest, at) for rest in rests for at in range(len(rest)))
        topics = sum(any(tags & each - word.tags for tags in said) for each in _TOPICS)
        are_whole = sum(bool(tags & QUANTITIES) for tags in said) > len(said) / 2
        if word.tags & {*QUANTITIES, "process"} or text in TITLES:
            is_title = are_whole or was_title
        elif _is_id(word):
            is_title = was_title and text.isdigit()
        else:
            is_title = has_machine or topics > (2 if is_equipment and len(text) > 1 else 1)
            is_title |= word.tags == {"chilled"}
            is_title &= bool(word.tags - _FILLER) and (text == "p" or not word.tags & _NO_TITLES)
            is_title &= are_whole or "other" not in word.tags
        for words, tags in zip(names, said, strict=True) if is_title else ():
            # "CHW Plant" gives its fluid only to a name that is understood, and has no other.
            is_clear = "chilled" not in word.tags or all(each.tags for each in words[place:])
            if not (word.tags & FLUIDS and is_clear) or tags & _OWN_FLUID:
                words[place:] = Word(text, _FILLER), *with_senses(words[place + 1 :])
        was_title = is_title


def _drop_endings(names: list[list[Word]]) -> None:
    """Leave out what ends all the names of unlike quantities, such as Niagara's "/out"."""
    while len({words[-1].text if words[1:] else "" for words in names}) == 1:
        last, rests = names[0][-1], [words[:-1] for words in names]
        is_numbered = any(_is_machine(rest, at) for rest in rests for at in range(len(rest)))
        is_needed = bool(last.tags & {"other", "energy", "setpoint", "command"})
        is_needed = is_needed or (last.text.isdigit() and not is_numbered)
        if is_needed or len(QUANTITIES & _said([*chain(*rests)])) < 3 or not all(rests):
            return
        for words in names:
            words.pop()


def _is_machine(words: list[Word], at: int) -> bool:
    """Whether a word names one, by its own name or with its number."""
    is_numbered = any(map(_is_id, words[at + 1 : at + 2]))
    return not words[at].tags.isdisjoint(MACHINES) and (bool(words[at].own) or is_numbered)
