import random

import pytest

from thinktap_detectors.runaway.cycle import CycleFinder
from thinktap_detectors.text_buffer import TextBuffer

ALPHABETS = ["abcdefgh \n", "abcdefg ≈é", "思考答案是对的。", "ab😀\ud83d\ude00\udc00"]


@pytest.mark.parametrize("alphabet", ALPHABETS, ids=["ascii", "marks", "han", "surrogates"])
def test_text_comes_back_as_it_was_given(alphabet):
    rng, buffer, text = random.Random(1), TextBuffer(), ""
    for _ in range(200):
        more = "".join(rng.choices(alphabet, k=rng.randint(1, 9)))
        buffer.append(more)
        text += more
        chars = rng.randint(1, 60)
        assert (buffer.read(), buffer.ending(chars)) == (text, text[-chars:])


@pytest.mark.parametrize("alphabet", ALPHABETS, ids=["ascii", "marks", "han", "surrogates"])
def test_packed_text_comes_back_as_it_was_given(alphabet):
    rng, buffer, text = random.Random(2), TextBuffer(), ""
    for _ in range(60):
        more = "".join(rng.choices(alphabet, k=rng.randint(1, 2000)))
        buffer.append(more)
        buffer.pack()
        text += more
        for chars in (1, rng.randint(1, 3000), rng.randint(1, 100_000)):
            assert buffer.ending(chars) == text[-chars:]
    assert buffer.read() == text


@pytest.mark.parametrize("alphabet", ALPHABETS, ids=["ascii", "marks", "han", "surrogates"])
@pytest.mark.parametrize("period", [1, 90, 3000, 4090, 4100, 9000, 30_000])
def test_a_finder_that_reads_from_the_buffer_finds_the_same_cycles(alphabet, period):
    rng = random.Random(period)
    opening, unit, between = ("".join(rng.choices(alphabet, k=k)) for k in (7000, period, 5000))
    loop = unit * max(3, 2000 // period)
    text = opening + loop + between + loop
    buffer = TextBuffer()
    own, sharing = CycleFinder(200, 2), CycleFinder(200, 2, source=buffer)
    periods = set()
    for start in range(0, len(text), 256):
        buffer.append(block := text[start : start + 256])
        buffer.pack()
        if start % 768 == 0:
            sharing.pause()
        cycle = own.feed(block)
        assert sharing.feed(block) == cycle
        periods.add(cycle and cycle.period)
    assert period in periods
