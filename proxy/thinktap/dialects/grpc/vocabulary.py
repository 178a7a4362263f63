"""Token ids into text, with the `tokenizers` library."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from thinktap.dialects.tags import STYLES

if TYPE_CHECKING:
    from tokenizers import Tokenizer

PROMPT_HEAD, PROMPT_TAIL = 512, 2048  # ids; about what the detectors read of a prompt
MOST_HELD = 32  # ids that may pass with no whole character

_MARKERS = [tag for style in STYLES for tag in (style.open, style.close, *style.wrappers)]


class Vocabulary:
    """One route's tokenizer."""

    def __init__(self, tokenizer: "Tokenizer") -> None:
        self.tokenizer = tokenizer
        added = tokenizer.get_added_tokens_decoder()
        self.size = max(tokenizer.get_vocab_size(), max(added, default=0) + 1)
        # A server leaves its special tokens out of the text, but think tags may be among them.
        self.silent = {
            id
            for id, token in added.items()
            if token.special and not any(token.content in tag for tag in _MARKERS)
        }

    def prompt(self, ids: Sequence[int]) -> str:
        """The text of a prompt, without the middle of a long one."""
        long = len(ids) > PROMPT_HEAD + PROMPT_TAIL
        parts = (ids[:PROMPT_HEAD], ids[-PROMPT_TAIL:]) if long else (ids,)
        return "\n…\n".join(
            self.tokenizer.decode(list(p), skip_special_tokens=False) for p in parts
        )


class Detokenizer:
    """Decodes one choice as it comes. O(1) a token, and holds at most `MOST_HELD` of them."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._held = 0
        self._restart()

    def text_of(self, id: int) -> str:
        """The text that this token completes."""
        if id in self._vocabulary.silent:
            return ""
        try:
            text: str | None = self._stream.step(self._vocabulary.tokenizer, id)
        except Exception:  # the library's only type, for a token that changes earlier text
            self._restart()
            return "\ufffd"
        self._held = 0 if text else self._held + 1
        if self._held == MOST_HELD:  # the library decodes all that it holds at every step
            self._restart()
            return "\ufffd" * MOST_HELD
        return text or ""

    def _restart(self) -> None:
        from tokenizers.decoders import DecodeStream

        self._stream = DecodeStream(skip_special_tokens=False)
        self._held = 0
