from aiohttp import web

from thinktap.config import Route
from thinktap.relay.call import Call


def wants_steering(route: Route) -> bool:
    return False


async def steer(call: Call) -> web.StreamResponse:
    return await call.pass_through()
