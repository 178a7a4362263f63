import random
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thinktap.server.demo.scripts import SCRIPTS
from thinktap_detectors import Settings, Watch, scan


@settings(max_examples=60)
@given(st.sampled_from(SCRIPTS), st.randoms(use_true_random=False), st.sampled_from([3, 40, 900]))
def test_the_report_does_not_depend_on_how_the_text_was_chunked(script, rng, longest):
    sizes = [rng.randint(1, longest) for _ in range(7)]
    watch, fired = Watch(messages=script.messages), []
    for channel, text in (("reasoning", script.reasoning), ("answer", script.answer)):
        while text:
            sizes.append(size := sizes.pop(0))
            fired += watch.feed(channel, text[:size])
            watch.rest()
            text = text[size:]
    report = watch.finish("stop")
    texts = script.reasoning, script.answer
    assert report == scan(None, *texts, messages=script.messages, finish_reason="stop")
    assert fired == report.findings[: len(fired)]


def test_a_watch_at_rest_holds_less_and_finds_the_same():
    rng = random.Random(3)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 8))) for _ in range(300)]
    said = [" ".join(rng.choices(words, k=12)).capitalize() + ". " for _ in range(600)]
    sound, rehash = "".join(said), "".join(rng.choices(said[:40], k=600))

    def watched(rests):
        watch = Watch()
        tracemalloc.start()
        for text in (sound, rehash):
            for at in range(0, len(text), 300):
                watch.feed("reasoning", text[at : at + 300])
                if rests:
                    watch.rest()
            held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        return watch.finish("length"), watch.transcript.reasoning

    scan(reasoning=sound + rehash)  # so that no pattern is compiled meanwhile
    held = []
    resting = watched(rests=True)
    assert resting == watched(rests=False)
    assert resting[0].findings and held[0] < 0.7 * held[2]


def test_a_disabled_detector_has_no_check():
    report = scan(reasoning="Hm.", answer="4", settings=Settings(disabled=("divergence",)))
    assert list(report.checks) == ["runaway", "rationalization", "delivery"]


def test_an_unknown_channel_and_a_finished_watch_are_errors():
    watch = Watch()
    with pytest.raises(ValueError, match="thinking"):
        watch.feed("thinking", "Hm.")
    assert watch.finish() is watch.finish()
    with pytest.raises(ValueError, match="has finished"):
        watch.feed("answer", "4")


PLUGIN = """
from thinktap_detectors import Finding, Verdict

class Shouting:
    def __init__(self, context):
        self.transcript = context.transcript

    def feed(self, channel, text):
        return []

    def finish(self):
        finding = Finding(detector="shouting", kind="capitals", score=1, message="all capitals")
        return Verdict(findings=[finding] * self.transcript.answer.isupper())
"""


def with_plug_ins(folder, entries, expression):
    (folder / "mine.py").write_text(PLUGIN)
    (info := folder / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[thinktap.detectors]\n{entries}")
    code = f"from thinktap_detectors import scan; print({expression})"
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_a_users_own_detector_joins_through_its_entry_point(tmp_path):
    entries = "shouting = mine:Shouting\nbroken = mine:Absent\n"
    done = with_plug_ins(tmp_path, entries, "scan(answer='NO').checks['shouting']")
    assert done.stdout == "flagged\n"
    assert "detector broken could not be loaded" in done.stderr


@pytest.mark.parametrize(("name", "result"), [("Shouting", "clear"), ("Absent", "flagged")])
def test_a_plug_in_that_loads_replaces_the_built_in_detector_of_its_name(tmp_path, name, result):
    looping = "scan(answer='Let me add the two rows again to be sure. ' * 200).checks['runaway']"
    assert with_plug_ins(tmp_path, f"runaway = mine:{name}\n", looping).stdout == f"{result}\n"
