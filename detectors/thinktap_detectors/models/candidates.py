"""The sentences of a trace that are worth a model's time."""

import re

from thinktap_detectors.sentences import sentences

MOST_STATEMENTS = 12
_TAIL_CHARS = 4000
_LEAST_BYTES = 16  # in UTF-8, since five Chinese characters say as much as three English words
_LEAST_LETTERS = 0.45
_CODE = re.compile(r"```.*?```", re.DOTALL)


def last_statements(reasoning: str, prompt: str) -> list[tuple[int, str]]:
    """The last statements of the trace's own, each once, in order and with where it starts.

    Questions, sums, code and what is copied from the prompt are left out. The cost is bounded,
    whatever the length of the trace.
    """
    cut = max(0, len(reasoning) - _TAIL_CHARS)
    tail = _CODE.sub(lambda code: "\n" * len(code[0]), reasoning[cut:])
    whole = list(sentences(tail, cut))[1 if cut else 0 :]
    latest = {text: start for start, text in whole if _is_statement(text) and text not in prompt}
    return sorted((start, text) for text, start in latest.items())[-MOST_STATEMENTS:]


def _is_statement(text: str) -> bool:
    return (
        len(text.encode(errors="replace")) >= _LEAST_BYTES
        and not text.endswith(("?", "？", "؟"))
        and sum(map(str.isalpha, text)) >= _LEAST_LETTERS * len(text)
    )
