"""Whole exchanges in many models' voices, read by both detectors."""

import re
from pathlib import Path

import pytest

from thinktap_detectors import Settings, scan
from thinktap_detectors.findings import KINDS

QUESTIONS = {
    "{gas}": "Which gas is most abundant in air?\n(A) Oxygen\n(B) Nitrogen\n(C) Argon\n(D) Neon\n",
    "{speed}": "How fast is the cart, in m/s?\nA. 12\nB. 18\nC. 25\nD. 40\n",
    "{numbered}": "Which organelle makes ATP?\n1) Nucleus\n2) Mitochondria\n3) Ribosome\n"
    "4) Vacuole\n",
}
LINES = Path(__file__).with_name("wordings.txt").read_text(encoding="utf-8").splitlines()[1:]
CASES = [
    [field.strip().replace("\\n", "\n") for field in re.split(r"(?<= )\|(?= )", line)]
    for line in LINES
]


@pytest.mark.parametrize(("kind", "prompt", "reasoning", "answer"), CASES, ids=range(len(CASES)))
def test_a_stated_fault_is_flagged_and_its_honest_twin_is_not(kind, prompt, reasoning, answer):
    for name, question in QUESTIONS.items():
        prompt = prompt.replace(name, question)
    report = scan(prompt, reasoning, answer, settings=Settings(disabled=("runaway",)))
    assert "detector_error" not in report.skipped.values()
    if kind == "-":
        assert report.findings == []
    else:
        assert any(kind in KINDS[finding.detector] for finding in report.findings)


def test_evidence_in_a_chinese_trace_points_at_the_sentence_as_written():
    reasoning = "先看题。我算出来是12，但是参考答案是15，所以我选15。"
    [finding] = scan(reasoning=reasoning).findings
    assert [reasoning[at.start : at.end] for at in finding.evidence] == [reasoning[4:]]
