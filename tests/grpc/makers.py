"""Each maker's own client, talking to a server that is built from the maker's own stubs.

A `Maker` has `register(reply)`, which gives a server's services, and `stream` and `whole`, which
call them at an address and return the messages as bytes.
"""

import importlib.util
import queue
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import grpc
import numpy
import tritonclient.grpc as triton
import xai_sdk
from google.ai import generativelanguage_v1beta as gemini
from google.ai.generativelanguage_v1beta.services.generative_service import transports
from smg_grpc_proto import (
    sglang_scheduler_pb2,
    sglang_scheduler_pb2_grpc,
    vllm_engine_pb2,
    vllm_engine_pb2_grpc,
)
from tritonclient.utils import serialize_byte_tensor
from xai_sdk.proto import chat_pb2, chat_pb2_grpc, sample_pb2, usage_pb2

from tests.grpc.support import PROMPT, parts
from tests.support.programs import PATIENCE

# The TGIS adapter's stubs sit in a package whose __init__ imports vLLM.
_adapter = Path(importlib.util.find_spec("vllm_tgis_adapter").origin).parent
sys.modules["vllm_tgis_adapter.grpc"] = types.ModuleType("vllm_tgis_adapter.grpc")
sys.modules["vllm_tgis_adapter.grpc"].__path__ = [str(_adapter / "grpc")]
tgis = importlib.import_module("vllm_tgis_adapter.grpc.pb.generation_pb2")
tgis_grpc = importlib.import_module("vllm_tgis_adapter.grpc.pb.generation_pb2_grpc")

MODEL = "the-model"
INPUT_TOKENS = 9


@dataclass
class Reply:
    reasoning: str
    answer: str = ""  # with none, the budget ran out
    tokenizer: object = None

    @property
    def raw(self):
        return f"<think>{self.reasoning}" + (f"</think>{self.answer}" if self.answer else "")

    @property
    def ids(self):
        return self.tokenizer.encode(self.raw + "<|im_end|>" * bool(self.answer)).ids


@dataclass
class Maker:
    register: Callable
    stream: Callable
    whole: Callable


def serving(add, base, **methods):
    servicer = type("Servicer", (base,), {k: staticmethod(v) for k, v in methods.items()})
    return lambda server: add(servicer(), server)


def as_bytes(messages):
    return [message.SerializeToString(deterministic=True) for message in messages]


def triton_response(id, texts, final=None, **more_texts):
    response = triton.service_pb2.ModelInferResponse(model_name=MODEL, id=id)
    for name, values in {"text_output": texts, **more_texts}.items():
        response.outputs.add(name=name, datatype="BYTES", shape=[len(values)])
        tensor = numpy.array([value.encode() for value in values], dtype=object)
        response.raw_output_contents.append(serialize_byte_tensor(tensor).item())
    if final is not None:
        response.parameters["triton_final_response"].bool_param = final
    return response


def triton_item(*arguments, **keywords):
    response = triton_response(*arguments, **keywords)
    return triton.service_pb2.ModelStreamInferResponse(infer_response=response)


def triton_serving(**methods):
    stubs = triton.service_pb2_grpc
    add = stubs.add_GRPCInferenceServiceServicer_to_server
    return serving(add, stubs.GRPCInferenceServiceServicer, **methods)


def triton_inputs(prompt=PROMPT, stream=True, **more_texts):
    inputs = [triton.InferInput("stream", [1], "BOOL")]
    inputs[0].set_data_from_numpy(numpy.array([stream]))
    for name, text in {"text_input": prompt, **more_texts}.items():
        inputs.append(triton.InferInput(name, [1], "BYTES"))
        inputs[-1].set_data_from_numpy(numpy.array([text.encode()], dtype=object))
    return inputs


class TritonStream:
    """tritonclient's stream, with its results and errors in a queue."""

    def __init__(self, target):
        self._client, self._results = triton.InferenceServerClient(target), queue.Queue()
        self._client.start_stream(lambda result, error: self._results.put(error or result))

    def ask(self, id, **inputs):
        self._client.async_stream_infer(MODEL, triton_inputs(**inputs), request_id=id)

    def take(self):
        return self._results.get(timeout=PATIENCE)

    def close(self):
        """Half-close, and return what was not taken."""
        self._client.close()
        return list(self._results.queue)


def _triton(reply):
    reason = ["stop" if reply.answer else "length"]

    def stream(requests, context):
        for request in requests:
            for part in parts(reply.raw):
                yield triton_item(request.id, [part], False, finish_reason=["None"])
            yield triton_item(request.id, [""], True, finish_reason=reason)

    def whole(request, context):
        return triton_response(request.id, [PROMPT + reply.raw], finish_reason=reason)

    return triton_serving(ModelStreamInfer=stream, ModelInfer=whole)


def _triton_stream(target):
    stream = TritonStream(target)
    stream.ask("r1")
    return as_bytes(result.get_response() for result in stream.close())


def _triton_whole(target):
    with triton.InferenceServerClient(target) as client:
        return as_bytes([client.infer(MODEL, triton_inputs(stream=False)).get_response()])


def tgis_serving(**methods):
    add = tgis_grpc.add_GenerationServiceServicer_to_server
    return serving(add, tgis_grpc.GenerationServiceServicer, **methods)


def _tgis(reply):
    end = {"stop_reason": tgis.EOS_TOKEN if reply.answer else tgis.TOKEN_LIMIT}

    def stream(request, context):
        yield tgis.GenerationResponse(input_token_count=INPUT_TOKENS, text=request.request.text)
        for count, part in enumerate(parts(reply.raw), 1):
            yield tgis.GenerationResponse(text=part, generated_token_count=count)
        yield tgis.GenerationResponse(**end)

    def whole(request, context):
        response = tgis.GenerationResponse(text=reply.raw, input_token_count=INPUT_TOKENS, **end)
        return tgis.BatchedGenerationResponse(responses=[response])

    return tgis_serving(GenerateStream=stream, Generate=whole)


def _tgis_stream(target):
    with grpc.insecure_channel(target) as channel:
        request = tgis.SingleGenerationRequest(model_id=MODEL, request={"text": PROMPT})
        return as_bytes(tgis_grpc.GenerationServiceStub(channel).GenerateStream(request))


def _tgis_whole(target):
    with grpc.insecure_channel(target) as channel:
        request = tgis.BatchedGenerationRequest(model_id=MODEL, requests=[{"text": PROMPT}])
        return as_bytes([tgis_grpc.GenerationServiceStub(channel).Generate(request)])


def xai_serving(**methods):
    return serving(chat_pb2_grpc.add_ChatServicer_to_server, chat_pb2_grpc.ChatServicer, **methods)


def xai_chunk(index=0, finish_reason=None, **delta):
    output = {"index": index, "finish_reason": finish_reason}
    output["delta"] = {"role": "ROLE_ASSISTANT", **delta}
    return chat_pb2.GetChatCompletionChunk(id="x1", model=MODEL, outputs=[output])


def xai_chat(target, messages=None, **keywords):
    client = xai_sdk.Client("key", api_host=target, use_insecure_channel=True, **keywords)
    return client.chat.create(MODEL, messages=messages or [xai_sdk.chat.user(PROMPT)])


def _xai(reply):
    reason = sample_pb2.REASON_STOP if reply.answer else sample_pb2.REASON_MAX_LEN
    usage = usage_pb2.SamplingUsage(prompt_tokens=INPUT_TOKENS, reasoning_tokens=5)

    def stream(request, context):
        yield from (xai_chunk(reasoning_content=part) for part in parts(reply.reasoning))
        yield from (xai_chunk(content=part) for part in parts(reply.answer))
        last = xai_chunk(finish_reason=reason)
        last.usage.CopyFrom(usage)
        yield last

    def whole(request, context):
        message = {"reasoning_content": reply.reasoning, "content": reply.answer}
        output = {"finish_reason": reason, "message": {"role": "ROLE_ASSISTANT", **message}}
        return chat_pb2.GetChatCompletionResponse(model=MODEL, outputs=[output], usage=usage)

    return xai_serving(GetCompletionChunk=stream, GetCompletion=whole)


def gemini_response(*content, finish_reason=0):
    candidate = {"content": {"role": "model", "parts": content}, "finish_reason": finish_reason}
    usage = {"prompt_token_count": INPUT_TOKENS, "thoughts_token_count": 5}
    return gemini.GenerateContentResponse(candidates=[candidate], usage_metadata=usage)


def gemini_serving(stream=None, whole=None):
    """Google ships messages and clients, but no servicer."""
    coding = gemini.GenerateContentRequest.deserialize, gemini.GenerateContentResponse.serialize
    methods = {
        "StreamGenerateContent": grpc.unary_stream_rpc_method_handler(stream, *coding),
        "GenerateContent": grpc.unary_unary_rpc_method_handler(whole, *coding),
    }
    service = "google.ai.generativelanguage.v1beta.GenerativeService"
    handler = grpc.method_handlers_generic_handler(service, methods)
    return lambda server: server.add_generic_rpc_handlers([handler])


def gemini_client(target):
    transport = transports.GenerativeServiceGrpcTransport(channel=grpc.insecure_channel(target))
    return gemini.GenerativeServiceClient(transport=transport)


def _gemini(reply):
    reason = "STOP" if reply.answer else "MAX_TOKENS"
    content = [{"text": part, "thought": True} for part in parts(reply.reasoning, 100)]
    content += [{"text": part} for part in parts(reply.answer, 100)]

    def stream(request, context):
        yield from map(gemini_response, content)
        yield gemini_response(finish_reason=reason)

    return gemini_serving(stream, lambda *_: gemini_response(*content, finish_reason=reason))


_ASK_GEMINI = {"model": f"models/{MODEL}", "contents": [{"parts": [{"text": PROMPT}]}]}


def _gemini_stream(target):
    with gemini_client(target) as client:
        responses = client.stream_generate_content(_ASK_GEMINI)
        return as_bytes(map(gemini.GenerateContentResponse.pb, responses))


def _gemini_whole(target):
    with gemini_client(target) as client:
        return as_bytes([gemini.GenerateContentResponse.pb(client.generate_content(_ASK_GEMINI))])


@dataclass
class Engine:
    """One of the two services that stream token ids."""

    messages: object
    stubs: object
    name: str

    def serving(self, generate):
        add = getattr(self.stubs, f"add_{self.name}Servicer_to_server")
        return serving(add, getattr(self.stubs, f"{self.name}Servicer"), Generate=generate)

    def chunk(self, ids, index=0, **more):
        return self.messages.GenerateResponse(chunk={"token_ids": ids, "index": index, **more})

    def complete(self, ids, reason, index=0):
        complete = {"output_ids": ids, "finish_reason": reason, "prompt_tokens": INPUT_TOKENS}
        return self.messages.GenerateResponse(complete={**complete, "index": index})

    def generate(self, channel, n=1, stream=True, metadata=(), **tokenized):
        request = self.messages.GenerateRequest(
            request_id="r1",
            tokenized=tokenized or {"original_text": PROMPT},
            sampling_params={"n": n},
            stream=stream,
        )
        return getattr(self.stubs, f"{self.name}Stub")(channel).Generate(request, metadata=metadata)

    def maker(self):
        def register(reply):
            def generate(request, context):
                if request.stream:
                    yield from map(self.chunk, parts(reply.ids, 3))
                yield self.complete(reply.ids, "stop" if reply.answer else "length")

            return self.serving(generate)

        def ask(target, stream=True):
            with grpc.insecure_channel(target) as channel:
                return as_bytes(self.generate(channel, stream=stream))

        return Maker(register, ask, lambda target: ask(target, stream=False))


VLLM = Engine(vllm_engine_pb2, vllm_engine_pb2_grpc, "VllmEngine")
SGLANG = Engine(sglang_scheduler_pb2, sglang_scheduler_pb2_grpc, "SglangScheduler")

# By dialect.
MAKERS = {
    "triton": Maker(_triton, _triton_stream, _triton_whole),
    "tgis": Maker(_tgis, _tgis_stream, _tgis_whole),
    "xai": Maker(
        _xai,
        lambda target: as_bytes(chunk.proto for _, chunk in xai_chat(target).stream()),
        lambda target: as_bytes([xai_chat(target).sample().proto]),
    ),
    "gemini": Maker(_gemini, _gemini_stream, _gemini_whole),
    "vllm-engine": VLLM.maker(),
    "sglang-scheduler": SGLANG.maker(),
}
