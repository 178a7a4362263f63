import grpc
import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from tests.grpc.support import LOOP_UNIT, PROMPT, ROOMY, SOUND, grpc_proxy, grpc_server


@pytest.fixture
def relayed(stack):
    """`relayed(register, route={...}, **config)` is a proxy in front of a server with those
    services. `.upstream` is the server's address, and `.direct` a channel to it."""

    def start(register, route=None, server=None, **keys):
        upstream = stack.enter_context(grpc_server(register, **(server or {})))
        routes = [{"name": "grpc", "grpc_upstream": upstream, **(route or {})}]
        proxy = stack.enter_context(grpc_proxy(routes=routes, **keys))
        proxy.upstream = upstream
        proxy.direct = stack.enter_context(grpc.insecure_channel(upstream, ROOMY))
        return proxy

    return start


@pytest.fixture(scope="session")
def tokenizer():
    """Byte-level BPE, as most models have. It has seen only English, so it splits the rest."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        special_tokens=["<think>", "</think>", "<|im_end|>"],
        show_progress=False,
    )
    tokenizer.train_from_iterator([PROMPT, SOUND, LOOP_UNIT * 2], trainer)
    return tokenizer


@pytest.fixture(scope="session")
def tokenizer_file(tokenizer, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "tokenizer.json"
    tokenizer.save(str(path))
    return str(path)
