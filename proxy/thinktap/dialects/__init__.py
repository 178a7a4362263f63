"""Each API's wire format, read into the pieces that the tap takes.

A dialect is one module: its wire's shape as structs, a parser, and a reader of its requests.
`framing` cuts bytes into events, `shape` decodes them, `reading` gathers what a parser finds,
and `reader` joins the three. `tags` splits think tags out of an answer, and `encodings` inflates
a copy. Nothing here does I/O or reads a clock. It may import `thinktap_detectors` and
`thinktap.limits`, and nothing else of `thinktap`.
"""

from thinktap.dialects import (
    anthropic,
    bedrock_converse,
    bedrock_invoke,
    cohere,
    gemini,
    ollama,
    openai_chat,
    openai_responses,
)
from thinktap.dialects.dialect import Dialect
from thinktap.dialects.openai_chat import chunk_reader
from thinktap.dialects.stored import read_stored

__all__ = ["DIALECTS", "chunk_reader", "find", "read_stored"]

DIALECTS: dict[str, Dialect] = {
    dialect.name: dialect
    for dialect in (
        openai_chat.CHAT,
        openai_chat.COMPLETIONS,
        openai_responses.RESPONSES,
        anthropic.ANTHROPIC,
        gemini.GEMINI,
        bedrock_converse.CONVERSE,
        bedrock_invoke.INVOKE,
        ollama.OLLAMA,
        cohere.COHERE,
    )
}


def find(path: str) -> Dialect | None:
    """The dialect of a path that generates text. Prefixes vary, so only its ending counts."""
    path = path.partition("?")[0].rstrip("/")
    return next((dialect for dialect in DIALECTS.values() if dialect.matches(path)), None)
