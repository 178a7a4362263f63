"""What a model's name says of its reasoning."""

import re
from enum import Enum
from functools import lru_cache


class Family(Enum):
    OPEN = "open"  # open weights: raw wherever it is hosted
    SIGNED_RAW = "signed_raw"
    SIGNED_SUMMARY = "signed_summary"
    SUMMARY = "summary"
    UNKNOWN = "unknown"


# Open names come first: a distilled model often carries its teacher's name too.
_NAMES = {
    Family.OPEN: "gpt-oss|qwen|qwq|deepseek|glm|kimi|minimax|gemma|llama|nemotron|magistral"
    "|mistral|olmo|granite|seed-oss|exaone|smollm|phi-?4",
    Family.SIGNED_RAW: "claude-3|claude-sonnet-3",
    Family.SIGNED_SUMMARY: "claude",
    Family.SUMMARY: r"gemini|gpt-?[5-9]|codex|(?<![a-z0-9])o[134](?![a-z0-9])|grok-(?:[4-9]|code)",
}
_PATTERNS = [(family, re.compile(names)) for family, names in _NAMES.items()]


@lru_cache(256)
def family_of(model: str) -> Family:
    name = model.lower()
    return next((family for family, names in _PATTERNS if names.search(name)), Family.UNKNOWN)
