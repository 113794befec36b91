"""What a list of names shows as a whole: how its building names itself and numbers its plant."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import pairwise, takewhile

from twin.mapping.evidence import Candidate
from twin.mapping.phrase import MACHINES, Phrase, read_phrase
from twin.mapping.vocabulary import FLUIDS, QUANTITIES, SIDES, TITLES
from twin.mapping.words import Word, plain, split

# The tags of a word that may be the building's own for a kind of machine.
_STEMS = (set[str](), {"id"}, {"air_handler", "other"})
_SAID_OF_MACHINES = FLUIDS | QUANTITIES | SIDES | {"id", "setpoint", "command", "pump", "valve"}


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
        _drop_titles([each[0] for each in words if each], most)
        _name_machines([text for each in words for text in each], counts)
        self.phrases = [[read_phrase(each, buildings) for each in texts] for texts in words]
        first = [each[0] for each in self.phrases if each]
        uses = Counter(text for each in first for text in {*each.unknown, *each.path})
        self.plant_words = {text for text, count in uses.items() if count > most}
        """Those that most names have, or that lead to the plant's equipment."""
        self.plant_words |= {text for each in first if _is_plant(each) for text in each.path}
        self.plant_words |= _labels(first)

        every = [each for texts in self.phrases for each in texts]
        self.tags = frozenset().union(*(each.tags for each in every))
        self.secondary = {each.subject for each in every if "secondary" in each.tags}
        self.pumps = frozenset().union(*(each.tags for each in every if each.subject == "pump"))
        """All that is said of them."""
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
        others = {each.subject for each in every} - {"", "chiller", "weather"}
        self.is_one_chiller = bool(self.tags & {"evaporator", "compressor"}) and not others
        """It is an export from one machine, and so need not name it."""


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


def _name_machines(names: list[list[Word]], counts: Mapping[str, int]) -> None:
    """Know a kind by what is said of it, as in "GF1 Evap Flow" and "AHU-1 Supply Air".

    The list must number just as many as the site has, and call nothing else by that kind's name.
    """
    stems = defaultdict[str, list[tuple[list[Word], int]]](list)
    named = set[str]()
    for words in names:
        for place, (word, after) in enumerate(pairwise(words)):
            if _is_machine(words, place):
                named |= word.tags
            elif _is_id(after) and word.text.isalpha() and word.tags in _STEMS:
                stems[word.text].append((words, place))
    for found in stems.values():
        numbers = {tuple(takewhile(_is_id, words[at + 1 :])) for words, at in found}
        said = {tag for words, at in found for word in words[at:] for tag in word.tags}
        has_both = "chilled" in said and said & {"condenser", "cw"}
        kind = "chiller" if has_both or "evaporator" in said else ""
        kind = "crah" if said & {"air", "air_handler"} else kind
        is_place = said & {"pump", "tower", "weather"}
        if kind and kind not in named and len(numbers) == counts[kind] > 1 and not is_place:
            for words, at in found:
                words[at] = plain(kind)


def _is_id(word: Word) -> bool:
    return "id" in word.tags


def _drop_titles(names: list[list[Word]], most: float) -> None:
    """Take the meaning from the words that begin most names, where they only title the list.

    Any does that leads to a machine, as in "Boiler House/CH-1/kW", unless it may be said of one.
    """
    for place in range(max(map(len, names), default=0)):
        counts = Counter(w[place].text for w in names if w[place:])
        text, count = next(iter(counts.most_common(1)), ("", 0))
        if count <= most:
            return
        names = [words for words in names if words[place:] and words[place].text == text]
        is_title = text in TITLES or (
            not names[0][place].tags & _SAID_OF_MACHINES
            and not any(words[place].own or _is_machine(words, place) for words in names)
            and any(_is_machine(words, at) for words in names for at in range(place, len(words)))
        )
        for words in names if is_title else ():
            if text not in TITLES or any(word.tags & QUANTITIES for word in words[place + 1 :]):
                words[place] = Word(text)


def _is_machine(words: list[Word], at: int) -> bool:
    """Whether a word names one, by its own name or with its number."""
    is_numbered = any(map(_is_id, words[at + 1 : at + 2]))
    return not words[at].tags.isdisjoint(MACHINES) and (bool(words[at].own) or is_numbered)
