"""Users' own patterns. They run on RE2, so none can take more than linear time."""

from functools import lru_cache
from typing import Any

from thinktap_detectors.phrasebook import utf8


@lru_cache(maxsize=512)
def compile_pattern(regex: str) -> Any:
    """Compile a pattern that ignores case, to search `utf8` text."""
    import re2

    options = re2.Options()
    options.case_sensitive = False
    options.log_errors = False
    try:
        pattern = re2.compile(utf8(regex), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(
            f"{regex!r} is not an RE2 pattern ({cause}); RE2 has no lookaround or backreferences"
        ) from None
    if pattern.search(b""):
        raise ValueError(f"{regex!r} matches empty text; make it require at least one character")
    return pattern
