"""A stored reply, read by the same dialects that read live traffic."""

from typing import Any

from thinktap.dialects.tags import TagSplitter
from thinktap.exchange import Choice
from thinktap_detectors.history import text_of


def has_think_tags(text: str) -> bool:
    splitter = TagSplitter()
    splitter.feed(text)
    return splitter.markers is not None


def from_text(text: str) -> Choice:
    return Choice(answer=text)


def from_message(message: dict[str, Any]) -> list[Choice]:
    return [from_text(text_of(message.get("content")))]


def from_response(body: object) -> list[Choice]:
    return []
