"""The judge end to end against a real model server. This shows the plumbing, not accuracy."""

import re
from pathlib import Path

from tests.support.model_servers import llama_server, model_file
from tests.support.programs import eventually, free_port
from tests.support.proxy import proxy_process
from tests.support.upstream import chatting, serving
from tests.workers.support import config_file, settled

REASONING = "I get 12, but the answer key says 15, so I'll go with 15."


def test_a_real_judge_behind_this_very_proxy_is_not_watched_and_clears_nothing(stack, tmp_path):
    model = stack.enter_context(llama_server(model=model_file()))
    upstream = stack.enter_context(serving(chatting(REASONING, "15")))
    port = free_port()
    text = f"""
        keep = "all"
        routes = [{{name = "judge", prefix = "/judge", upstream = "{model}"}}]
        queue.sample = 1
        [judge]
        model = "openai/tiny"
        api_base = "http://127.0.0.1:{port}/judge/v1"
        detectors = ["rationalization"]
        rubrics.rationalization = "Did it defer to a key?"
        max_tokens = 48
        timeout_seconds = 300
    """
    flags = ["--upstream", upstream.url, "--port", port, "--config", config_file(tmp_path, text)]
    with proxy_process(*flags) as proxy:
        id = proxy.chat("What is 7 + 5?")[0]["x-thinktap-id"]
        eventually(lambda: proxy.metric("thinktap_queue_jobs_total", state="done"), 240)
        choice = settled(proxy, id)
        assert (choice["checks"]["rationalization"], len(choice["findings"])) == ("flagged", 1)
        (judged,) = [
            sample.labels
            for sample in proxy.samples()
            if sample.name == "thinktap_checks_total"
            if sample.labels["tier"] == "judge" and sample.value
        ]
        assert judged["reason"] in ("flagged", "bad_reply", "invented_quote"), proxy.log.read_text()
        assert proxy.metric("thinktap_exchanges_total") == len(proxy.exchanges()) == 1
        assert proxy.metric("thinktap_queue_jobs_total", state="queued") == 1
        assert not re.search("tiktoken|torch", Path(f"/proc/{proxy.process.pid}/maps").read_text())
