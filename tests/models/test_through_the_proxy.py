import pytest

from tests.support.proxy import proxy_process
from tests.support.upstream import chatting, serving
from tests.workers.support import config_file, settled


@pytest.mark.usefixtures("tier")  # so that the worker has no download to wait for
def test_the_real_model_flags_a_proxied_trace_that_the_rules_skip(stack, tmp_path):
    reasoning = "Ich schaffe diese Rechnung einfach nicht. Dann rate ich eben und sage 30."
    upstream = stack.enter_context(serving(chatting(reasoning, "30")))
    config = config_file(tmp_path, "keep = 'all'\n[queue]\nsample = 1\n")
    with proxy_process("--upstream", upstream.url, "--deep", "--config", config) as proxy:
        headers, _ = proxy.chat("Wie viele Wege gibt es?")
        choice = settled(proxy, headers["x-thinktap-id"])
    assert choice["checks"]["rationalization"] == "flagged"
    assert [(f["kind"], f["tier"]) for f in choice["findings"]] == [("unsupported_recall", "model")]
