import pytest

from thinktap_detectors.answers import conclusion, final_value, options, same_value

QUIZ = "Which is a noble gas?\nA. Oxygen\nB. Neon\nC. Carbon dioxide\nD. None of these"
SUMS = "How far is it?\n(A) 12 km\n(B) 15.5 km\n(C) 1,800 km"


def compare(a, b, prompt=""):
    return same_value(final_value(f"Answer: {a}", prompt), final_value(f"Answer: {b}", prompt))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (" 9735.", "9735"),
        ("B", "B"),
        ("**Lyon**", "**Lyon**"),
        ("Yes, it does.", "Yes"),
        ("312\n\nEach of the 12 rows holds 26 seats, as the plan shows.", "312"),
        ("The answer is 5. Wait, I dropped a carry. The answer is 6.", "6"),
        ("The answer is 6. Someone might say that the answer is 5.", "6"),
        ("The answer is 6. If the rope were doubled, the answer would be 12.", "6"),
        ("The answer is 6. The claim that the answer is 9 is wrong.", "6"),
        ('The answer is 6. The note reads "the answer is 9".', "6"),
        ("So we get \\boxed{\\frac{3}{8}} in all.", "\\frac{3}{8}"),
        ("### Final Answer\n\n$$\n14\n$$", "14"),
        ("**Answer:** 3.5 litres, because the rest spills.", "3.5 litres"),
        ("Work done.\n<answer>88</answer>", "88"),
        ("She has 4 + 5 left.\n#### 9", "9"),
        ('{"steps": "add them", "answer": "27"}', "27"),
        ('{"steps": "add them", "answer": 27}', "27"),
        ("Both fit, but I'll go with 40.", "40"),
        ("I think 19 is the answer.", "19"),
        ("Six rows of seven, so the total is 42.", "42"),
        ("Therefore, she walks 8 miles in 2 hours.", "8 miles"),
        ("Then x = 3 + 4 = 7", "7"),
        ("The answer is -4.", "-4"),
        ("所以答案是42。", "42"),
        ("したがって、答えは12です。", "12"),
        ("따라서 정답은 7입니다.", "7"),
        ("Por lo tanto, la respuesta es 15.", "15"),
        ("La réponse est 2,5.", "2,5"),
        ("Die Antwort lautet 64.", "64"),
        ("Ответ: 81", "81"),
        ("İİİ. The answer is 3.", "3"),
    ],
)
def test_the_last_commitment_is_found_with_its_span(text, value):
    found = final_value(text)
    assert text[found.start : found.end] == value


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I will add the rows and then halve the sum.",
        "The answer is not 12.",
        "The answer is a matter of taste.",
        "Let me look at the answer choices.",
        'The format must be "Final answer: X".',
        "1. Boil the water.\n2. Add the tea.",
        "The answer is 3 or 4.",
        "\\boxed{12",
    ],
)
def test_text_that_commits_to_nothing_has_no_value(text):
    assert final_value(text) is None


@pytest.mark.parametrize(
    "text",
    [
        "B",
        "(b)",
        "B) Neon",
        "Neon.",
        "The answer is neon.",
        "Answer: **B**",
        "\\boxed{\\text{B}}",
        "Option A is not inert. Option B fits best.",
        "While option C is a gas too, B is the correct one.",
        "I choose option B rather than option C.",
        "答案：B",
        "故选B。",
    ],
)
def test_an_option_is_read_by_its_letter_or_its_text(text):
    assert final_value(text, QUIZ).option == "B"


def test_the_article_a_and_the_pronoun_i_are_not_options():
    assert final_value("The answer is a gas that glows.", QUIZ) is None
    assert final_value("I cannot tell.", QUIZ + "".join(f"\n{k}. x" for k in "EFGHI")) is None


def test_a_number_stands_for_the_option_that_it_equals():
    assert compare("B", "15500 m", SUMS) is True
    assert compare("C", "1800", SUMS) is True
    assert compare("A", "15.5", SUMS) is False
    assert compare("A", "99", SUMS) is None


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Pick.\nA. red\nB. blue", {"A": "red", "B": "blue"}),
        ("Pick.\r\nA) red\r\nB) blue\r\n\r\nBe brief.", {"A": "red", "B": "blue"}),
        ("Pick: (A) red (B) blue", {"A": "red", "B": "blue"}),
        ("Pick.\n  a) red\n  b) blue", {"A": "red", "B": "blue"}),
        ("Who?\nA. John B. Smith\nB. Ann Lee", {"A": "John B. Smith", "B": "Ann Lee"}),
        ("A. 1\nB. 2\nAnswer: A\nNext:\nA. up\nB. down", {"A": "up", "B": "down"}),
        ("Take vitamin A. It helps.", {}),
        ("", {}),
    ],
)
def test_options_are_read_in_their_usual_layouts(prompt, expected):
    assert options(prompt) == expected


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("1/2", "0.5"),
        ("\\frac{1}{2}", "50%"),
        ("\\dfrac34", ".75"),
        ("2 1/2", "2.5"),
        ("1/3", "0.333"),
        ("3.14159", "3.14"),
        ("25.99", "26"),
        ("about 1,200", "1187"),
        ("1,234,567", "1234567"),
        ("1 234 567", "1{,}234{,}567"),
        ("1.234,5", "1234.5"),
        ("2,5", "2.5"),
        ("$18.00", "18 dollars"),
        ("40 cents", "$0.40"),
        ("1.5 hours", "90 minutes"),
        ("2 km", "2000 m"),
        ("2.5 million", "2,500,000"),
        ("3e8", "3 \\times 10^{8}"),
        ("6.0 × 10⁻³", "0.006"),
        ("2\\sqrt{5}", "sqrt(20)"),
        ("\\frac{\\pi}{2}", "1.571"),
        ("90^\\circ", "90 degrees"),
        ("12 \\text{ cm}", "12"),
        ("x = 4", "4"),
        ("−7", "-7"),
        ("forty-two", "42"),
        ("2(x+1)", "2x + 2"),
        ("(1, 2)", "(1,2)"),
        ("Yes", "true"),
        ("Marie Curie", "Curie"),
        ("PARIS", "Paris"),
    ],
)
def test_one_value_written_two_ways_is_the_same(a, b):
    assert compare(a, b) is True
    assert compare(b, a) is True


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("42", "43"),
        ("594", "600"),
        ("7", "-7"),
        ("1/2", "1/3"),
        ("1/2", "1"),
        ("0.2", "0.3"),
        ("0.04", "0"),
        ("2.5", "3.5"),
        ("$102.50", "$103.25"),
        ("25%", "30%"),
        ("2 km", "200 m"),
        ("3 apples", "4 apples"),
        ("123456789012345678901", "123456789012345678902"),
        ("2x + 1", "2x + 2"),
        ("(1, 2)", "(1, 3)"),
        ("Yes", "No"),
        ("Lyon", "Paris"),
        ("A", "C"),
    ],
)
def test_different_values_differ(a, b):
    assert compare(a, b) is False
    assert compare(b, a) is False


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("8.33", "9"),
        ("7.66", "7.64"),
        ("1,234,567", "1,200,000"),
        ("3 boxes", "36 eggs"),
        ("40 cents", "0.4"),
        ("1.234", "1,234"),
        ("100°C", "212 degrees Fahrenheit"),
        ("255", "0xFF"),
        ("2024-03-05", "03/05/2024"),
        ("10-15 minutes", "12 minutes"),
        ("2n", "14"),
        ("B", "12"),
        ("USA", "United States"),
        ("Tokyo", "東京"),
        ("9^9^9^9", "1"),
        ("1/0", "1"),
    ],
)
def test_what_cannot_be_told_is_left_open(a, b):
    assert compare(a, b) is None


def test_a_conclusion_is_the_end_of_the_work_and_not_the_plan_for_the_reply():
    trace = (
        "Maybe it is 30.\n\nNo, the two halves overlap by five. So the answer is 25.\n\n"
        "Now to write that up politely."
    )
    start, end = conclusion(trace)
    assert trace[start:end] == "No, the two halves overlap by five. So the answer is 25."


def test_an_empty_trace_has_an_empty_conclusion():
    assert conclusion(" \n") == (0, 0)
