import time
from concurrent.futures import ThreadPoolExecutor

from support.programs import eventually
from support.upstream import Answer

CONNECTOR = """
name: api
driver: http
actions:
  patient: {method: GET, path: /slow, timeout: 30s}
  hasty: {method: GET, path: /hung, timeout: 200ms}
  middling: {method: GET, path: /hung, timeout: 1s}
  quick: {method: GET, path: /quick, timeout: 500ms}
"""


def test_overlapping_calls_on_a_connection_each_keep_their_own_timeout(serve, upstream):
    upstream.on("GET /slow", Answer({"id": 1}, delay=2))
    upstream.on("GET /hung", Answer(delay=8))
    upstream.on("GET /quick", {"id": 2})
    settings = {
        "connections": {"main": {"connector": "api", "base-url": upstream.url}},
        "environments": {"dev": {"api": "main"}},
    }
    server = serve({"clearfault.yaml": settings, "api.connector.yaml": CONNECTOR})

    def timed(action):
        start = time.monotonic()
        return server.invoke("api", action), time.monotonic() - start

    with ThreadPoolExecutor() as pool:
        patient = pool.submit(server.invoke, "api", "patient")
        eventually(lambda: upstream.calls)
        assert server.invoke("api", "quick")["data"] == {"id": 2}  # its timeout comes due after it has ended
        timeouts = {1: pool.submit(timed, "middling"), 0.2: pool.submit(timed, "hasty")}
    assert patient.result()["data"] == {"id": 1}
    for seconds, call in timeouts.items():
        result, taken = call.result()
        assert result["errors"] == [f"Connection 'main' timed out after {seconds:g}s"]
        assert taken > seconds - 0.01
