"""Plain HTTP to an address on the bed's network."""

import http.client
from typing import NamedTuple


class Reply(NamedTuple):
    status: int  # 0 if there was no answer; the body then says why
    body: str


def request(host: str, port: int, route: str, method: str = "GET") -> Reply:
    connection = http.client.HTTPConnection(host, port, timeout=10)
    try:
        # Without a User-Agent, Ray 2.39's dashboard answers 500.
        connection.request(method, route, headers={"User-Agent": "tests"})
        response = connection.getresponse()
        return Reply(response.status, response.read().decode())
    except (OSError, http.client.HTTPException) as error:
        return Reply(0, str(error))
    finally:
        connection.close()
