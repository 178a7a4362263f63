import json

import msgspec
import pytest

from tests.support.exchanges import choice, exchange, finding, flagged
from thinktap_detectors import Message, ToolCall
from thinktap_detectors.history import as_message


async def read(client, path):
    response = await client.get(f"/api/v1/{path}")
    assert response.status == 200, await response.text()
    return await response.json()


async def ids(client, query):
    return [found["id"] for found in (await read(client, f"exchanges?{query}"))["exchanges"]]


def label(client, id, detector, value, **rest):
    body = {"detector": detector, "label": value, **rest}
    return client.put(f"/api/v1/exchanges/{id}/labels", json=body)


async def test_an_exchange_is_listed_read_and_deleted(client, store):
    assert await read(client, "exchanges") == {"exchanges": [], "next": None}
    await store.put([flagged("a")])
    whole = await read(client, "exchanges/a")
    assert whole == json.loads(msgspec.json.encode(await store.get("a")))
    assert await read(client, "exchanges") == {"exchanges": [whole], "next": None}
    assert (await client.delete("/api/v1/exchanges/a")).status == 204
    for response in (
        await client.get("/api/v1/exchanges/a"),
        await client.delete("/api/v1/exchanges/a"),
        await label(client, "a", "runaway", True),
    ):
        assert (response.status, "--keep" in (await response.json())["error"]) == (404, True)


async def test_a_brief_list_leaves_out_the_text(client, store):
    await store.put([flagged("a")])
    (only,) = (await read(client, "exchanges?brief=true"))["exchanges"][0]["choices"]
    assert (only["reasoning"], len(only["findings"])) == ("", 1)


async def test_the_cursor_leads_to_the_next_page(client, store):
    await store.put([exchange(id) for id in "abc"])
    first = await read(client, "exchanges?limit=2")
    assert [found["id"] for found in first["exchanges"]] == ["c", "b"]
    assert await ids(client, f"cursor={first['next']}") == ["a"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("detector=&model=&since=&cursor=", "cba"),
        ("model=All&route=$__all&kind=.*", "cba"),
        ("detector=runaway&model=org/m%2B1", "b"),
        ("model=org/m%2B1&model=old", "ba"),
        ("model=other", "cba"),
        ("detector=one_of_my_own", ""),
        ("flagged=true", "b"),
        ("since=1h", "c"),
        ("since=now-2h30m&until=now", "cb"),
        ("since=1000000000&until=1000000001.5", "a"),
        ("since=1000000000000&until=1000000001000", "a"),
        ("until=2001-09-09T01:46:40Z", ""),
        ("until=2001-09-09T01:46:41", "a"),
        ("until=2001-09-09T03:46:40+02:00", ""),
        ("until=2001-09-10", "a"),
        ("since=99999999999w", "cba"),
    ],
)
async def test_filters_as_alerts_and_dashboards_write_them(client, store, query, expected):
    old = exchange("a", started=1e9, model="old")
    await store.put([old, flagged("b", age=7200, model="org/m+1"), exchange("c")])
    assert await ids(client, query) == list(expected)


@pytest.mark.parametrize(
    ("query", "mend"),
    [
        ("since=yesterday", "a span like 1h"),
        ("until=nan", "a span like 1h"),
        ("limit=0", "from 1 to 500"),
        ("limit=²", "from 1 to 500"),
        ("outcome=fine", "ok, no_answer"),
        ("detector=Runaway", "use runaway"),
        ("kind=verbatim-loop", "use verbatim_loop"),
        ("cursor=abc", '"next"'),
        ("modle=m", "use detector, kind, model"),
        ("flagged=maybe", "use true"),
    ],
)
async def test_a_bad_filter_names_its_mend(client, query, mend):
    response = await client.get(f"/api/v1/exchanges?{query}")
    assert response.status == 400
    assert mend in (await response.json())["error"]


async def test_a_store_that_fails_is_a_503_with_the_cause(client, tmp_path):
    (tmp_path / "data").write_text("a file is in the way")
    for path in ("exchanges", "exchanges/a", "labels", "precision"):
        response = await client.get(f"/api/v1/{path}")
        assert response.status == 503
        assert "exchanges.db" in (await response.json())["error"]


async def test_labels_give_each_detectors_precision(client, store):
    await store.put([*map(flagged, "abcd"), exchange("e"), exchange("f")])
    for id, value in zip("abcdef", (True, True, False, False, True, False), strict=True):
        assert await (await label(client, id, "runaway", value)).json() == {
            "labels": {"runaway": value}
        }
    await label(client, "d", "runaway", None)
    detectors = (await read(client, "precision"))["detectors"]
    assert detectors["runaway"] == {"right": 2, "wrong": 1, "missed": 1, "precision": 0.6667}
    assert detectors["divergence"]["precision"] is None


@pytest.mark.parametrize(
    ("body", "mend"),
    [
        (b"", "send JSON like"),
        (b'{"detector": "\xff", "label": true}', "send JSON like"),
        (b'{"detector": "runaway", "label": "yes"}', "send JSON like"),
        (b'{"detector": "loops", "label": true}', "use runaway, "),
        (b'{"detector": "runaway", "label": true, "choice": 1}', "has 1"),
    ],
)
async def test_a_bad_label_names_its_mend_and_changes_nothing(client, store, body, mend):
    await store.put([flagged("a")])
    response = await client.put("/api/v1/exchanges/a/labels", data=body)
    assert response.status == 400
    assert mend in (await response.json())["error"]
    assert (await store.get("a")).choices[0].labels == {}


async def test_each_labelled_choice_exports_as_a_record(client, store):
    history = [
        Message("assistant", tool_calls=[ToolCall("run", "{}", "c1")]),
        Message("tool", "no such file", tool_call_id="c1", is_error=True),
    ]
    two = exchange("b", choice(), choice([finding()], answer="41"), messages=history)
    await store.put([flagged("a", age=60), two, flagged("unlabelled")])
    await label(client, "a", "runaway", False)
    await label(client, "b", "divergence", True, choice=1)
    second, first = map(
        json.loads, (await (await client.get("/api/v1/labels")).read()).splitlines()
    )
    assert (first["id"], first["labels"]) == ("a", {"runaway": False})
    assert first["prompt"] == "What is 7 x 6?"
    assert (second["id"], second["answer"], second["labels"]) == ("b-1", "41", {"divergence": True})
    assert [as_message(message) for message in second["messages"]] == history


async def test_novelty_falls_where_a_loop_begins(client, store):
    fresh = " ".join(f"{n} squared is {n * n}." for n in range(100))
    await store.put([exchange("a", choice(reasoning=fresh + "Wait, let me check. " * 200))])
    (curve,) = (await read(client, "exchanges/a/novelty"))["choices"]
    assert curve[1][1] > 0.5 > curve[-3][1]
    assert curve[-1][0] == len(fresh) + 4000 + len("42")
