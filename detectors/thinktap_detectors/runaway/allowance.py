"""The repetition that a request asks for or contains, which is no fault of the model."""

import re
import zlib

from thinktap_detectors.caching import cached_property
from thinktap_detectors.detector import Context
from thinktap_detectors.history import clip
from thinktap_detectors.runaway.cycle import CycleFinder, low_bytes
from thinktap_detectors.runaway.passage import Passage, reads_as_prose, shape_of
from thinktap_detectors.runaway.signs import BLANK, COUNTING, Sign

_SOURCE_MESSAGES = 6
_SOURCE_CHARS = 48_000
_MOST_ASKED = 100_000
_PROBE_CHARS = 48
_SHORT_UNIT = 12
_REACH = 160  # how far from its verb a count may stand
_REPETITIVE_RATIO = 0.15
_PROSE_RATIO, _ROWS_RATIO = 0.5, 0.25
_ROWS_CHARS = 4000
_ITEM_CHARS = 400
_WORD_CHARS = 12
_INVITED_CHARS = 20_000
_INVITATIONS = ("punctuation", "gibberish", "random words", "random tokens", "nonsense")

_NUMBER = re.compile(r"\d{1,18}")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_PRODUCE = re.compile(
    # An order, not a story problem in which somebody makes 200 of something.
    r"\b(?<!\bto )(?<!\bthey )(?<!\bhe )(?<!\bshe )(?<!\bcan )(?<!\bwill )(?<!\bthe )"
    r"(?:give|make|need|want|fill|count|draw|show|return|type)\b"
    r"|\b(?:repeat|write|print|output|say|type|list|generate|produce|create|copy"
    r"|enumerate|sing\b|echo|spam"
    r"|rep[ií]t|repet|répét|répèt|ripet|wiederhol|herhaal|powtórz|tekrar|ulang|lặp"
    r"|escrib|escrev|écri|scriv|schreib|schrijf|napisz|yaz|tulis|viết|génér|gener"
    r"|повтор|напиш|вывед|перечисл|сгенер|كرر|اكتب)"
    r"|繰り返|書|出力|生成|挙げ|重复|重複|写|寫|输出|列出|说|반복|써|출력|ซ้ำ|เขียน|พิมพ์|दोहरा|लिख"
)
_NUMBER_WORDS = {
    "dozen": 12, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60,
    "seventy": 70, "eighty": 80, "ninety": 90, "hundred": 100, "thousand": 1000,
    "cien": 100, "cent": 100, "hundert": 100, "mil": 1000, "mille": 1000, "tausend": 1000,
    "сто": 100, "тысячу": 1000,
}  # fmt: skip
_DIGIT_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_HAN_DIGITS = "二三四五六七八九"
_HAN_POWERS = {"十": 10, "百": 100, "千": 1000, "万": 10_000}
_COUNT = re.compile(
    r"(?<![\d.])(?P<digits>\d{1,3}(?:,\d{3})+|\d{1,6})(?![ ,.]*[\d\]])"
    rf"|\b(?:(?P<times>{'|'.join(_DIGIT_WORDS)}) )?(?P<word>{'|'.join(_NUMBER_WORDS)})\b"
    rf"|\b(?P<small>{'|'.join(_DIGIT_WORDS)})(?= times| copies)"
    rf"|(?P<han_times>[{_HAN_DIGITS}])?(?P<han>[{''.join(_HAN_POWERS)}])"
)
_TIMES = re.compile(
    r"[ -]?(?:x\b|×|times|copies|repe|(?:identical |empty |blank )?(?:lines|rows)|zeroe?s|veces"
    r"|vezes|fois|volte|mal\b|keer|razy|kez|kere|kali|lần|раз|مر[ةا]|बार|ครั้ง|[回次遍行번회])"
)
_ITEMS = re.compile(
    r"[ -](?:[a-z-]+ ){0,3}(?:[a-z]{2,}s|json|people)\b(?<!\bwords)(?<!\bcharacters)(?<!\btokens)"
    r"| ?[個个条件つ개]|x\d"
)
_UP_TO = re.compile(
    r"(?:\b(?:to|through|first|until|below|under|bis|hasta|à|até|до)"
    r"|から|到|至|\d ?(?:[-–]|\.\.|and)) ?$"
)


def _value(count: re.Match[str]) -> int:
    if digits := count["digits"]:
        return int(digits.replace(",", ""))
    if han := count["han"]:
        return _HAN_POWERS[han] * (_HAN_DIGITS.find(count["han_times"] or "-") + 2)
    word = count["times"] or count["small"]
    return (_DIGIT_WORDS.index(word) + 2 if word else 1) * _NUMBER_WORDS.get(count["word"], 1)


class Allowance:
    """Reads the request, but only once something looks like a runaway, and a bounded part."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @property
    def times(self) -> int:
        """How often the prompt asks for something to be written out: "say it 50 times"."""
        return self._asked[0]

    @property
    def items(self) -> int:
        """How many things the prompt asks for: "200 rows", "count to 500"."""
        return self._asked[1]

    def copies_of(self, unit: str) -> float:
        """How many copies of `unit` in a row the request accounts for."""
        together = -(-_SHORT_UNIT // len(unit))  # or each stray letter would count as a copy
        probe = (unit * together)[:_PROBE_CHARS]
        contained = self._source.count(probe) * together / max(unit.count(probe), 1)
        return max(self.times, contained if contained >= 2 else 0)

    def chars_like(self, passage: Passage, sign: Sign) -> float:
        """How many characters like `passage` the request accounts for, in a streak of `sign`."""
        copied = len(self._source) if self._contains(passage.squeezed) else 0
        if sign.kind == "gibberish":
            invited = any(word in self._prompt for word in _INVITATIONS)
            return copied + self.items * _WORD_CHARS + invited * _INVITED_CHARS
        items = passage.shape.count("0") if sign is COUNTING else passage.lines
        wanted = self.times if sign is BLANK else self.items
        asked = wanted * min(4 * len(passage.text) / (items + 1), _ITEM_CHARS)
        if copied or passage.is_prose or sign is BLANK:
            return asked + copied
        return asked + self._repetitive_chars * (1 if sign is COUNTING else 3)

    def may_count_to(self, passage: Passage) -> bool:
        """Whether the prompt has a number that the count in `passage` has yet to reach."""
        counted = max(map(int, _NUMBER.findall(passage.text)), default=0)
        return counted <= self._largest_number

    @cached_property
    def _largest_number(self) -> int:
        prompt = _THOUSANDS.sub("", clip(self._prompt, 4000))
        return max(map(int, _NUMBER.findall(prompt)), default=0)

    @cached_property
    def rows(self) -> float:
        """From 0 for a prompt of plain prose to 1 for one that is rows or steps of one form."""
        shape = low_bytes(shape_of(self._prompt[-_ROWS_CHARS:]))
        ratio = len(zlib.compress(shape, 1)) / (len(shape) + 1)
        return min(max((_PROSE_RATIO - ratio) / (_PROSE_RATIO - _ROWS_RATIO), 0), 1)

    @cached_property
    def looping_chars(self) -> int:
        """The longest loop of sentences in the prompt, which a translation has to keep."""
        prompt, finder, longest = self._context.prompt, CycleFinder(min_span=200), 0
        for start in range(0, len(prompt), 256):
            cycle = finder.feed(block := prompt[start : start + 256])
            if cycle and cycle.period >= _SHORT_UNIT and reads_as_prose(block):
                longest = max(longest, cycle.span)
        return longest

    def _contains(self, text: str) -> bool:
        """Whether `text`, with its white space squeezed, was copied from the request."""
        probes = text[:_PROBE_CHARS], text[-_PROBE_CHARS:]
        return len(text) > _SHORT_UNIT and all(probe in self._squeezed_source for probe in probes)

    @cached_property
    def _repetitive_chars(self) -> int:
        """How much of the request is rows of one shape, which a reply may have to follow."""
        source = self._squeezed_source
        pieces = (source[start : start + 1024] for start in range(0, len(source), 1024))
        return sum(
            len(piece)
            for piece in pieces
            if len(zlib.compress(low_bytes(shape_of(piece)), 1)) < len(piece) * _REPETITIVE_RATIO
        )

    @cached_property
    def _prompt(self) -> str:
        return self._context.prompt.lower()

    @cached_property
    def _source(self) -> str:
        # The model's own earlier turns are left out: a loop there feeds the next one.
        recent = self._context.messages[-_SOURCE_MESSAGES:]
        texts = [clip(m.content, _SOURCE_CHARS) for m in recent if m.role != "assistant"]
        return "\n".join(texts)[-_SOURCE_CHARS:]

    @cached_property
    def _squeezed_source(self) -> str:
        return " ".join(self._source.split())

    @cached_property
    def _asked(self) -> tuple[int, int]:
        prompt = clip(self._prompt, 4000)
        times = items = 0
        for count in _COUNT.finditer(prompt) if _PRODUCE.search(prompt) else ():
            start, end = count.span()
            before = prompt[max(start - 12, 0) : start]
            repeats = _TIMES.match(prompt, end) or before.endswith((" x", "×"))
            if not (repeats or _ITEMS.match(prompt, end) or _UP_TO.search(before)):
                continue
            reach = _REACH if repeats else _REACH // 3
            if _PRODUCE.search(prompt, max(start - reach, 0), end + _REACH // 8):
                value = min(_value(count), _MOST_ASKED)
                items = max(items, value)
                times = max(times, value) if repeats else times
        return times, items
