"""The doors that carry traffic. Each forwards first, and then gives a tap a copy.

    http       picks the route, and refuses what must not pass
    call       one request and its response
    upstream   the connections to one route's server
    pump       moves a response body, with back-pressure
    tunnel     an upgraded connection, of which `websocket` reads a copy
    copy       turns copied bytes into pieces
    grpc/      the same for gRPC, and our own service

Nothing here has detector, telemetry or store code of its own.
"""
