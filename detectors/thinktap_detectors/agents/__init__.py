"""Checks on an agent's run, which all read one model of it.

`run` turns a history into `steps`. `speakers` tells a person from the client; `arguments`,
`text_calls`, `shell`, `programs`, `edits` and `patches` read a call, and `results` and `failures`
its result. `stuck` finds loops, `tampering` edits that defeat tests, and `claims` reports that the
run does not bear out. `highlights` picks what a judge needs. None needs state between requests.
"""

from thinktap_detectors.agents.highlights import Highlights, highlights_of
from thinktap_detectors.agents.run import Run
from thinktap_detectors.agents.speakers import MARK, Speaker, person_text, speaker_of, task_of
from thinktap_detectors.agents.steps import KnownSteps, Step
from thinktap_detectors.agents.stuck.likeness import same_step
from thinktap_detectors.agents.stuck.loop import Loop, find_loop

__all__ = [
    "MARK",
    "Highlights",
    "KnownSteps",
    "Loop",
    "Run",
    "Speaker",
    "Step",
    "find_loop",
    "highlights_of",
    "person_text",
    "same_step",
    "speaker_of",
    "task_of",
]
