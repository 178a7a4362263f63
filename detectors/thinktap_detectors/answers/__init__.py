"""What a text finally answers, and whether two answers have the same value.

`commitments` finds where a text commits itself, `values` reads and compares what stands there,
and `arithmetic`, `units` and `choices` know numbers, measures and a prompt's options. `chinese`
glosses a few statements into English. All work on bounded windows of their input, and import only
`sentences` and `phrasebook`.
"""

from thinktap_detectors.answers.choices import options
from thinktap_detectors.answers.commitments import conclusion, final_value
from thinktap_detectors.answers.values import Value, same_value

__all__ = ["Value", "conclusion", "final_value", "options", "same_value"]
