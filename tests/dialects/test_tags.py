import random

import pytest

from tests.dialects.support import cut, split_tags
from thinktap.dialects.tags import HARMONY, STYLES, THINK, Reopened, TagSplitter

LONE = [style for style in STYLES if style is not HARMONY]


def split(text, pre_opened=False):
    """Reasoning and answer, having checked that they are the same at every split."""
    expected = split_tags([text], pre_opened)
    for parts in [list(text), *([text[:at], text[at:]] for at in range(len(text)))]:
        assert split_tags(parts, pre_opened) == expected
    return expected


@pytest.mark.parametrize("style", STYLES, ids=lambda style: style.open)
@pytest.mark.parametrize("pre_opened", [False, True])
def test_every_style_of_block_is_split_from_its_answer(style, pre_opened):
    text = f"\n{style.open}a < b [1]{style.close}So <b>a</b>."
    assert split(text, pre_opened) == ("a < b [1]", "So <b>a</b>.")


@pytest.mark.parametrize("style", STYLES, ids=lambda style: style.open)
def test_a_block_known_to_be_open_ends_at_any_closing_tag(style):
    assert split(f"Hm.{style.close}4", pre_opened=True) == ("Hm.", "4")


@pytest.mark.parametrize("style", LONE, ids=lambda style: style.open)
def test_a_lone_closing_tag_makes_what_came_before_it_reasoning(style):
    assert split(f"Hm.\n{style.close}4{style.close}") == ("Hm.\n", f"4{style.close}")


@pytest.mark.parametrize(
    "thought",
    [
        'I will say "hi"',
        "Call `f`",
        "```py\nx\n```\n",
        "```\nx\n```",
        "It's 6\" long.\n",
        "so Paris ",
    ],
)
def test_closed_quotes_and_code_before_a_lone_tag_do_not_hide_it(thought):
    assert split(f"{thought}</think>Done") == (thought, "Done")


def test_reasoning_may_quote_the_tag_before_it_really_ends():
    assert split("Explain `</think>`.\n</think>OK") == ("Explain `</think>`.\n", "OK")


@pytest.mark.parametrize(
    "answer",
    [
        "Split on `</think>` first.",
        "Use `text.split(sep=</think>)` here.",
        'Split on "</think>" first.',
        "text.split('</think>')[1]",
        "It ends with “</think>”.",
        "Look for the </think> tag.",
        "Like so:\n```\nhm\n</think>\n4\n```",
        "~~~xml\n</think>\n~~~",
        "It writes <think>, reasons, and ends:\n</think>\n",
        "`<think>` opens it.",
        "<thinking>Nova's own</thinking> text",
        "Phi ends a turn so.<|end|>",
        "a <",
        "<thin",
        "  ",
    ],
)
def test_an_answer_that_only_quotes_a_tag_stays_text(answer):
    assert split(answer) == ("", answer)


def test_tags_after_the_block_are_text():
    assert split("<think>a</think>b<think>c</think>") == ("a", "b<think>c</think>")


def test_a_block_that_never_closes_is_all_reasoning():
    assert split("<think>on and on </thi") == ("on and on </thi", "")
    assert split("on and on", pre_opened=True) == ("on and on", "")


def test_the_wrappers_around_an_answer_are_dropped():
    analysis = "<|channel|>analysis<|message|>{}<|end|><|start|>assistant"
    final = "<|channel|>final<|message|>4<|return|>"
    assert split(analysis.format("a") + analysis.format("b") + final) == ("ab", "4")
    assert split(final) == ("", "4")
    command = "<|START_THINKING|>a<|END_THINKING|><|START_RESPONSE|>4<|END_RESPONSE|>"
    assert split(command) == ("a", "4")


def test_the_splitter_says_where_it_is():
    splitter = TagSplitter()
    splitter.feed("<th")
    assert (splitter.thinking, splitter.markers) == (False, None)
    splitter.feed("ink>a")
    assert (splitter.thinking, splitter.markers) == (True, THINK)
    splitter.feed("</think>")
    assert not splitter.thinking


def test_endless_space_is_not_held_back():
    splitter = TagSplitter()
    pieces = [piece for _ in range(1000) for piece in splitter.feed("\n")]
    assert sum(len(piece.text) for piece in pieces) == 1000


@pytest.mark.parametrize("seed", range(4))
def test_any_jumble_of_tags_reads_the_same_at_any_split_and_reopens_at_most_once(seed):
    rng = random.Random(seed)
    tags = [tag for style in STYLES for tag in (style.open, style.close, *style.wrappers)]
    words = [*tags, *(tag[:4] for tag in tags), *["`", "```", "\n", '"', " the ", "x", " "] * 8]
    for _ in range(300):
        text, pre_opened = "".join(rng.choices(words, k=12)), rng.random() < 0.2
        assert split_tags(cut(text, rng, 9), pre_opened) == split_tags([text], pre_opened)
        assert TagSplitter(pre_opened).feed(text).count(Reopened()) <= 1
