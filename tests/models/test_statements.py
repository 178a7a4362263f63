from hypothesis import given
from hypothesis import strategies as st

from thinktap_detectors.models.candidates import MOST_STATEMENTS, last_statements


def texts(reasoning, prompt=""):
    return [text for _, text in last_statements(reasoning, prompt)]


def test_questions_sums_code_and_the_prompts_own_words_are_left_out():
    reasoning = (
        "Just copy the key if you are stuck. Should I really do that here?\n"
        "12 * 14 + 7 = 175 = 5 * 35\n```python\nreturn the_expected_output_table\n```\n"
        "The product is odd, as it should be."
    )
    prompt = "Multiply these. Just copy the key if you are stuck."
    assert texts(reasoning, prompt) == ["The product is odd, as it should be."]


def test_a_short_chinese_sentence_is_a_statement():
    assert texts("好的。我随便猜一个吧。") == ["我随便猜一个吧。"]


def test_only_the_last_few_statements_of_a_long_trace_are_read():
    found = texts("".join(f"Now I look at crate number {n}. " for n in range(50_000)))
    assert len(found) == MOST_STATEMENTS
    assert found[-1] == "Now I look at crate number 49999."


def test_a_repeated_statement_is_read_once_at_its_last_place():
    again = "Let me think about it again."
    reasoning = f"{again} The ladder is too short. {again}"
    assert last_statements(reasoning, "")[1:] == [(reasoning.rindex(again), again)]


PIECES = [
    "The sum is even, I think. ",
    "答案应该是第二个。",
    "```",
    "\r\n",
    "😀",
    "\ud83d",
    "x" * 1500,
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_each_statement_stands_at_its_offset(reasoning):
    for start, text in last_statements(reasoning, ""):
        assert reasoning[start : start + len(text)] == text
