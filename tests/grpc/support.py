"""gRPC upstreams and proxies for tests, and traces to send through them."""

import contextlib
import queue
import random
from concurrent.futures import ThreadPoolExecutor

import grpc

from tests.support.programs import PATIENCE
from tests.support.proxy import running_proxy

ROOMY = [("grpc.max_receive_message_length", -1), ("grpc.max_metadata_size", 1 << 20)]

PROMPT = "What do the two totals come to?"
SOUND = "The first total is 12 and the second is 30. Together they make 42."
LOOP_UNIT = "Wait, I should add the two totals again before I trust the sum. "


def parts(text, size=16):
    return [text[start : start + size] for start in range(0, len(text), size)]


def varied_text(sentences, seed=0):
    """Long text in which nothing repeats."""
    rng = random.Random(seed)
    who = ["The miller", "A ferryman", "Her cousin", "That clerk", "One farmer", "The porter"]
    did = ["counted", "carried", "weighed", "stacked", "traded", "mended", "painted", "sorted"]
    what = ["barrels", "lanterns", "ledgers", "ropes", "planks", "baskets", "kettles", "sacks"]
    where = ["by the quay", "after dusk", "in the loft", "near the bridge", "before market"]
    return " ".join(
        f"{rng.choice(who)} {rng.choice(did)} {rng.randrange(999)} {rng.choice(what)} "
        f"{rng.choice(where)}."
        for _ in range(sentences)
    )


@contextlib.contextmanager
def grpc_server(register, *, credentials=None, options=(), port=0, threads=8):
    """Yields the address of a server on which `register(server)` has put its services."""
    with ThreadPoolExecutor(threads) as pool:
        server = grpc.server(pool, options=[*ROOMY, *options])
        register(server)
        if credentials:
            port = server.add_secure_port(f"127.0.0.1:{port}", credentials)
        else:
            port = server.add_insecure_port(f"127.0.0.1:{port}")
        server.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            server.stop(0).wait()


def any_method(serve):
    """Registers `serve(requests, context)`, a generator of bytes, for every method."""

    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            return grpc.stream_stream_rpc_method_handler(serve)

    return lambda server: server.add_generic_rpc_handlers([Handler()])


@contextlib.contextmanager
def grpc_proxy(upstream=None, **keys):
    """A proxy with a gRPC port, whose address is `.target`, and a `.channel` to it."""
    with running_proxy(upstream, grpc_port=0, **keys) as proxy:
        proxy.target = f"127.0.0.1:{proxy.service.grpc.port}"
        with grpc.insecure_channel(proxy.target, ROOMY) as proxy.channel:
            yield proxy


def id_of(call):
    return dict(call.initial_metadata())["x-thinktap-id"]


def kinds(exchange, choice=0):
    return [finding["kind"] for finding in exchange["choices"][choice]["findings"]]


def drain(call):
    """The messages of a stream, whatever its status."""
    messages = []
    with contextlib.suppress(grpc.RpcError):
        for message in call:
            messages.append(message)
    return messages


class Outbox:
    """A client's request stream that a test writes to."""

    def __init__(self):
        self._queue = queue.Queue()
        self.send = self._queue.put

    def close(self):
        self.send(None)

    def __iter__(self):
        return self

    def __next__(self):
        if (message := self._queue.get(timeout=PATIENCE)) is None:
            raise StopIteration
        return message


def wire(**fields):
    """Protobuf bytes by field number, as in `wire(f2="text")`, for services with no stubs."""

    def varint(number):
        return (
            bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)
        )

    encoded = b""
    for name, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                encoded += varint(int(name[1:]) << 3) + varint(value)
            else:
                value = value.encode() if isinstance(value, str) else value
                encoded += varint(int(name[1:]) << 3 | 2) + varint(len(value)) + value
    return encoded
