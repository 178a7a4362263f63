"""Finds many phrases in one pass, on RE2, whose time is linear in the text."""

import re
from collections.abc import Mapping
from typing import Any, Generic, TypeVar, cast

from thinktap_detectors.caching import cached_property

Name = TypeVar("Name")

WORD = r"(?:[\w'-]+ )"
_NOTHING: frozenset[Any] = frozenset()


def utf8(text: str) -> bytes:
    """What RE2 reads. A lone surrogate, which JSON can carry, becomes one `?`."""
    return text.encode("utf-8", "replace")


def any_of(*alternatives: str) -> str:
    """One phrase: a pattern that a `Phrasebook` can look for, and also its name in the result."""
    return f"(?:{'|'.join(alternatives)})"


def plain(text: str) -> str:
    """Text as phrases are written: lower case, with straight apostrophes and no emphasis."""
    return text.lower().replace("’", "'").replace("**", "")


class _LazyRegex:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self.flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        method = getattr(re.compile(self.pattern, self.flags), name)
        setattr(self, name, method)  # so later calls cost what a compiled pattern's do
        return method


def lazy_regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """As `re.compile`, but the work is done on first use and not at import."""
    return cast("re.Pattern[str]", _LazyRegex(pattern, flags))


class Phrasebook(Generic[Name]):
    """Named phrases that are all tried in one pass over `plain` text. It compiles on first use."""

    def __init__(self, phrases: Mapping[Name, str], start: str = r"\b") -> None:
        self._phrases = phrases
        self._start = start
        self._names = list(phrases)

    def find(self, text: str) -> frozenset[Name]:
        """The names of the phrases that occur, each after `start`: the start of a word."""
        found = self._set.Match(text.encode("utf-8", "replace"))
        return frozenset(map(self._names.__getitem__, found)) if found else _NOTHING

    @cached_property
    def _set(self) -> Any:
        import re2

        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1  # byte by byte: a far smaller automaton
        options.never_capture = True
        phrases = re2.Set.SearchSet(options)
        for phrase in self._phrases.values():
            phrases.Add(utf8(f"{self._start}(?:{phrase})"))
        phrases.Compile()
        return phrases


def book_of(*phrases: str) -> Phrasebook[str]:
    """A phrasebook in which each phrase is its own name."""
    return Phrasebook({phrase: phrase for phrase in phrases})


class Multilingual(Generic[Name]):
    """English phrases, with words of scripts that have no spaces to mark where a word starts.

    The words are searched apart, since their bytes would make each of RE2's states far larger.
    """

    def __init__(self, phrases: Mapping[Name, str], words: Mapping[Name, str]) -> None:
        self._phrases = Phrasebook(phrases)
        others = {name: words[name].replace(" ", "|") for name in phrases if name in words}
        self._words = Phrasebook(others, start="") if others else None

    def find(self, text: str) -> frozenset[Name]:
        found = self._phrases.find(text)
        return found if text.isascii() or not self._words else found | self._words.find(text)
