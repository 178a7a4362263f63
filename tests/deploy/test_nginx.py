import asyncio
import http.client
import json
import threading

import pytest
from aiohttp import web

from tests.deploy.prometheus import DEPLOY
from tests.support.programs import PATIENCE, free_port, require, running
from tests.support.upstream import chat_event

EVENT = chat_event({"content": "one"})


def test_behind_nginx_each_event_arrives_alone_and_a_broken_stream_shows(proxied, stack, tmp_path):
    was_read = threading.Event()

    async def one_event_then_a_reset(request):
        if request.method == "GET":
            return web.Response()
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(EVENT)
        await asyncio.to_thread(was_read.wait, 2 * PATIENCE)
        request.transport.abort()
        return response

    proxy, port = proxied(one_event_then_a_reset), free_port()
    stack.callback(was_read.set)
    shipped = (DEPLOY / "nginx" / "thinktap.conf").read_text()
    site = shipped.replace(":8640", f":{proxy.port}").replace(":8080", f":{port}")
    folders = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {}\n"
        f"http {{ access_log off; {folders}\n{site} }}"
    )
    command = [require("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    stack.enter_context(
        running(command, ready_url=f"http://127.0.0.1:{port}", log=tmp_path / "log")
    )

    client = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    stack.callback(client.close)
    long_history = [{"role": "user", "content": "word " * 400_000}]
    body = json.dumps({"model": "m", "stream": True, "messages": long_history})
    client.request("POST", "/v1/chat/completions", body)
    response = client.getresponse()
    assert response.read(len(EVENT)) == EVENT
    was_read.set()
    with pytest.raises(http.client.IncompleteRead):
        response.read()
