"""HTTP by hand, for tests of exactly which bytes cross."""

import json
import socket

from tests.support.programs import PATIENCE

SSE_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
)


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def chat_request(model="m", stream=True, more_headers=b""):
    messages = [{"role": "user", "content": "Add them up."}]
    body = json.dumps({"model": model, "stream": stream, "messages": messages}).encode()
    head = b"POST /v1/chat/completions HTTP/1.1\r\nHost: proxy\r\nContent-Length: %d\r\n%b\r\n"
    return head % (len(body), more_headers) + body


def connect(proxy, request=b""):
    connection = socket.create_connection(("127.0.0.1", proxy.port), timeout=PATIENCE)
    connection.sendall(request)
    return connection


def read_until(connection, marker):
    data = b""
    while marker not in data:
        part = connection.recv(65536)
        assert part, f"the connection closed after {data[-300:]!r}"
        data += part
    return data


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


async def read_request(reader):
    """For a raw upstream: the head and the body of the next request."""
    head = await reader.readuntil(b"\r\n\r\n")
    lengths = [line[15:] for line in head.lower().split(b"\r\n") if line[:15] == b"content-length:"]
    return head, await reader.readexactly(int(lengths[0]) if lengths else 0)
