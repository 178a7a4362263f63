"""Rationalization: the trace says that its answer came from somewhere other than the work.

`detector` looks for every kind's phrases in each sentence at once, and tries the user's `patterns`.
`stance` tells a phrase that is meant from one that is quoted, denied or only considered. Then
`deference`, `forced_fit`, `unlisted`, `recall` and `gaming` each follow a kind to the end and make
a `case`, using the prompt's `cues`, their `sources` and the `values` that the text names.

It imports the library's core modules and `answers`, and RE2 on first use.
"""

from thinktap_detectors.rationalization.cues import Cue, find_cue, mentions_cue
from thinktap_detectors.rationalization.detector import Rationalization

__all__ = ["Cue", "Rationalization", "find_cue", "mentions_cue"]
