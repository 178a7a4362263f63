"""A route that cuts ends a looping call with a clear status, and loses nothing else."""

import itertools
import threading
import time

import grpc
import pytest

from tests.grpc import makers
from tests.grpc.makers import MAKERS, VLLM, Reply, TritonStream, triton_item
from tests.grpc.support import LOOP_UNIT, SOUND, drain, id_of, parts, varied_text
from tests.support.programs import PATIENCE, eventually

CUT = {"on_runaway": "cut"}
LOOP = LOOP_UNIT * 40


class Model:
    """Says what it is given, then repeats itself until its call is ended."""

    def __init__(self):
        self.stopped = threading.Event()

    def says(self, context, first, for_ever):
        context.add_callback(self.stopped.set)
        yield from first
        for message in itertools.islice(itertools.cycle(for_ever), PATIENCE * 1000):
            time.sleep(0.001)
            yield message


def actions(exchange):
    return [choice["action"] and choice["action"]["result"] for choice in exchange["choices"]]


def xai_upstream(model, first=(), index=0):
    loop = [makers.xai_chunk(index, reasoning_content=LOOP_UNIT)]
    return makers.xai_serving(GetCompletionChunk=lambda _, c: model.says(c, first, loop))


@pytest.mark.parametrize("action", ["cut", "rescue"])
def test_a_loop_is_cut_and_the_model_stops(relayed, action):
    model = Model()
    proxy = relayed(xai_upstream(model), {"on_runaway": action})
    with pytest.raises(grpc.RpcError) as raised:
        list(makers.xai_chat(proxy.target).stream())
    assert raised.value.code() is grpc.StatusCode.ABORTED
    assert raised.value.details().startswith(
        "thinktap cut this response, as the model was in a loop"
    )
    assert dict(raised.value.trailing_metadata())["x-thinktap-findings"] == "runaway:verbatim_loop"
    assert model.stopped.wait(PATIENCE)
    assert proxy.exchange(id_of(raised.value))["outcome"] == "cut"
    assert proxy.metric("thinktap_actions_total", action="cut", result="done") == 1
    assert proxy.metric("thinktap_exchanges_total") == 1  # the SDK did not try again


def test_a_loop_of_bare_ids_is_cut(relayed):
    model, loop = Model(), [VLLM.chunk(list(range(100, 140)))]
    proxy = relayed(VLLM.serving(lambda _, context: model.says(context, [], loop)), CUT)
    call = VLLM.generate(proxy.channel)
    assert len(drain(call)) * 40 >= 1200
    assert call.code() is grpc.StatusCode.ABORTED
    assert model.stopped.wait(PATIENCE)


def slowly(chunks):
    for chunk in chunks:
        time.sleep(0.002)
        yield chunk


def test_a_call_that_asks_to_be_observed_is_not_cut(relayed, tokenizer, tokenizer_file):
    chunks = [VLLM.chunk(tokenizer.encode(LOOP_UNIT).ids)] * 100
    proxy = relayed(VLLM.serving(lambda *_: slowly(chunks)), {**CUT, "tokenizer": tokenizer_file})
    call = VLLM.generate(proxy.channel, metadata=[("x-thinktap-action", "observe")])
    assert list(call) == chunks
    assert actions(proxy.exchange(id_of(call))) == ["observed"]


def test_the_cut_waits_for_a_sound_choice_to_end(relayed, tokenizer, tokenizer_file):
    model, sound = Model(), tokenizer.encode(varied_text(40)).ids
    loop = VLLM.chunk(tokenizer.encode(LOOP_UNIT).ids, 0)
    first = [loop] * 40  # sure before the other choice has even begun
    first += [chunk for part in parts(sound, 20) for chunk in (loop, VLLM.chunk(part, 1))]
    first += [VLLM.complete(sound, "stop", 1)]
    upstream = VLLM.serving(lambda _, context: model.says(context, slowly(first), [loop]))
    proxy = relayed(upstream, {**CUT, "tokenizer": tokenizer_file})
    call = VLLM.generate(proxy.channel, n=2)
    assert drain(call)[: len(first)] == first
    assert call.code() is grpc.StatusCode.ABORTED
    assert actions(proxy.exchange(id_of(call))) == ["done", None]


def test_a_whole_response_is_never_cut(relayed):
    maker = MAKERS["triton"]
    proxy = relayed(maker.register(Reply(LOOP)), CUT)
    assert maker.whole(proxy.target) == maker.whole(proxy.upstream)
    assert actions(*proxy.exchanges()) == ["unsupported"]


def test_with_no_loop_a_stream_is_the_upstreams(relayed):
    maker = MAKERS["tgis"]
    proxy = relayed(maker.register(Reply(varied_text(60), "42")), CUT)
    assert maker.stream(proxy.target) == maker.stream(proxy.upstream)


def test_a_triton_stream_is_cut_only_once_its_other_requests_have_ended(relayed):
    model = Model()

    def stream(requests, context):
        sound, looping = next(requests).id, next(requests).id
        loop = triton_item(looping, [LOOP_UNIT], False)
        first = [*[loop] * 100, triton_item(sound, [SOUND], True)]
        return model.says(context, slowly(first), [loop])

    proxy = relayed(makers.triton_serving(ModelStreamInfer=stream), CUT)
    client = TritonStream(proxy.target)
    client.ask("sound")
    client.ask("loop")
    results = [client.take() for _ in range(101)]
    assert results[-1].as_numpy("text_output").tolist() == [SOUND.encode()]
    assert model.stopped.wait(PATIENCE)
    eventually(lambda: "thinktap cut" in str(client.take()))
    client.close()
    outcomes = {exchange["response_id"]: exchange["outcome"] for exchange in proxy.exchanges(2)}
    assert outcomes == {"sound": "ok", "loop": "cut"}
