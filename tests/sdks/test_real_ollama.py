"""A real Ollama, through its own API and through those it imitates."""

import anthropic
import openai
import pytest
from ollama import Client

from tests.support.proxy import running_proxy

PROMPT = "The old lighthouse keeper said that"
MESSAGES = [{"role": "user", "content": PROMPT}]
GREEDY = {"model": "gpt2", "options": {"temperature": 0, "seed": 1, "num_predict": 8}}


def chat(url, stream):
    reply = Client(url).chat(messages=MESSAGES, stream=stream, logprobs=True, **GREEDY)
    lines = list(reply) if stream else [reply]
    return "".join(line.message.content for line in lines), lines[-1].eval_count


def generate(url, stream):
    reply = Client(url).generate(prompt=PROMPT, stream=stream, **GREEDY)
    lines = list(reply) if stream else [reply]
    return "".join(line.response for line in lines), lines[-1].eval_count


def responses(url, stream):
    asked = {"model": "gpt2", "input": PROMPT, "temperature": 0, "max_output_tokens": 8}
    with openai.OpenAI(base_url=f"{url}/v1", api_key="k") as client:
        reply = client.responses.create(**asked, stream=stream)
        response = list(reply)[-1].response if stream else reply
    return response.output_text, response.usage.output_tokens


def messages(url, stream):
    asked = {
        "model": "gpt2",
        "messages": MESSAGES,
        "max_tokens": 8,
        "extra_body": {"temperature": 0},
    }
    with anthropic.Anthropic(base_url=url, api_key="k") as client:
        if stream:
            with client.messages.stream(**asked) as events:
                message = events.get_final_message()
        else:
            message = client.messages.create(**asked)
    return message.content[0].text, message.usage.output_tokens


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize(
    ("call", "dialect"),
    [
        (chat, "ollama"),
        (generate, "ollama"),
        (responses, "openai-responses"),
        (messages, "anthropic"),
    ],
)
def test_a_real_reply_is_the_same_as_direct_and_is_understood(ollama, call, dialect, stream):
    with running_proxy(ollama.url) as proxy:
        text, tokens = call(proxy.url, stream)
        (exchange,) = proxy.exchanges()
        assert proxy.metric("thinktap_unknown_events_total") == 0
    assert text.strip()
    assert (text, tokens) == call(ollama.url, stream)
    assert (exchange["dialect"], exchange["model"], exchange["prompt"]) == (dialect, "gpt2", PROMPT)
    assert (exchange["choices"][0]["answer"], exchange["usage"]["output_tokens"]) == (text, tokens)
