import openai
import pytest

from tests.support.collector import attributes, collecting
from tests.support.model_servers import LOOPING_PROMPT
from tests.support.programs import eventually
from tests.support.proxy import proxy_process


@pytest.fixture(params=["llama_cpp", "ollama"])
def server(request):
    server = request.getfixturevalue(request.param)
    return getattr(server, "url", server)


def test_a_real_loop_shows_in_metrics_spans_log_and_api_and_a_sound_reply_does_not(stack, server):
    collector = stack.enter_context(collecting())
    proxy = stack.enter_context(proxy_process("--upstream", f"{server}/v1", env=collector.env))
    client = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="unused")

    def ask(prompt, **options):
        messages = [{"role": "user", "content": prompt}]
        stream = client.chat.completions.create(
            model="gpt2", messages=messages, temperature=0, stream=True, **options
        )
        return "".join(c.choices[0].delta.content or "" for c in stream if c.choices)

    assert ask("What is the capital of France?", max_tokens=20).strip()
    proxy.await_metric("thinktap_checks_total", detector="runaway", result="clear")
    assert proxy.metric("thinktap_findings_total") == 0

    text = ask(LOOPING_PROMPT, max_tokens=280)
    proxy.await_metric("thinktap_findings_total", detector="runaway", model="gpt2")
    [stored] = proxy.exchanges()
    assert stored["choices"][0]["answer"] == text
    assert stored["choices"][0]["findings"][0]["kind"] == "verbatim_loop"
    eventually(lambda: len(collector.spans) == 2)
    assert [attributes(s)["thinktap.runaway.result"] for s in collector.spans] == [
        "clear",
        "flagged",
    ]
    assert collector.spans[1].trace_id.hex() == stored["trace_id"]
    eventually(lambda: f"exchange={stored['id']}" in proxy.log.read_text())
