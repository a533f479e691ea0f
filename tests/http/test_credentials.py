"""Credentials reach the upstream, over verified TLS, and nothing else."""

import base64
import itertools
import json
import ssl
import time
from urllib.parse import parse_qs

import jwt
import pytest
import trustme

from support.upstream import Answer, Upstream

CONNECTOR = """
name: api
driver: http
actions:
  get: {method: GET, path: /it, allow: 'true'}
  text: {method: GET, path: /it, response-type: text}
  post: {method: POST, path: /it}
  quick: {method: GET, path: /it, timeout: 300ms}
  quick-post: {method: POST, path: /it, timeout: 300ms}
errors:
  - {class: declined, when: status == 202, message: '${headers.echo}', hint: {echo: '${headers.echo}'}}
"""
JWT_SECRET = "the-secret-that-signs-the-users-tokens"
USER = jwt.encode({"iss": "idp", "aud": "app", "sub": "ann", "exp": 2**32}, jwt.Key.load(JWT_SECRET, "HS256"))
SECRETS = [
    "t0ken+of/the=Header",
    "key&of the query",
    "passw0rd-of-basic",
    "session-of-cookie",
    "from-the-environment",
]
OAUTH_CONNECTIONS = (
    "cached",
    "body",
    "expiring",
    "revoked",
    "refused",
    "shared",
    "failing",
    "slow",
    "echoed",
)


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def secure(authority):
    """Upstreams on TLS: a sound one, one with another name's certificate, and one that wants the client's."""

    def context(name, verify_mode=ssl.CERT_NONE):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(name).configure_cert(tls)
        authority.configure_trust(tls)
        tls.verify_mode = verify_mode
        return tls

    with (
        Upstream(tls=context("127.0.0.1")) as sound,
        Upstream(tls=context("other.example")) as misnamed,
        Upstream(tls=context("127.0.0.1", ssl.CERT_REQUIRED)) as mutual,
    ):
        for server in (sound, misnamed, mutual):
            server.on("POST /it", "secure")
            server.on("POST /token", {"access_token": "token-over-tls"})
        yield sound, misnamed, mutual


@pytest.fixture(scope="module")
def api(serve_api, module_upstream, authority, secure):
    sound, misnamed, mutual = secure
    client = authority.issue_cert("client.example")
    files = {
        "ca.pem": authority.cert_pem.bytes().decode(),
        "client.pem": client.cert_chain_pems[0].bytes().decode(),
        "client.key": client.private_key_pem.bytes().decode(),
        "junk.pem": "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
    }
    trusting = {"ca-file": "ca.pem"}
    identified = trusting | {"cert-file": "client.pem", "key-file": "client.key"}
    oauth = {
        "token-url": f"{module_upstream.url}/token",
        "client-id": "my id",
        "client-secret": "client:secret",
    }
    connections = {name: {"oauth2": oauth} for name in OAUTH_CONNECTIONS} | {
        "body": {"oauth2": oauth | {"client-auth": "body", "scopes": ["read", "write"], "audience": "crm"}},
        "static": {
            "headers": {
                "Authorization": f"Bearer {SECRETS[0]}",
                "Cookie": f"theme=midnight-blue; session={SECRETS[3]}",
                "X-Shop": "${env.SHOP_TOKEN}",
                "X-Api-Version": "2024-06-20",
                "Accept": "application/json",
            },
            "query": {"api_key": SECRETS[1], "region": "eu-central"},
        },
        "basic": {"basic-auth": {"username": "service-account", "password": SECRETS[2]}},
        "forwarding": {"forward-headers": ["Authorization"]},
        "trusting": {"base-url": sound.url, "tls": trusting},
        "untrusting": {"base-url": sound.url},
        "misnamed": {"base-url": misnamed.url, "tls": trusting},
        "anonymous": {"base-url": mutual.url, "tls": trusting},
        "identified": {
            "base-url": mutual.url,
            "tls": identified,
            "oauth2": oauth | {"token-url": f"{mutual.url}/token"},
        },
        "untrusted-tokens": {"oauth2": oauth | {"token-url": f"{sound.url}/token"}},
        "junk-identity": {"base-url": sound.url, "tls": {"cert-file": "junk.pem"}},
        "junk-authority": {"base-url": sound.url, "tls": {"ca-file": "junk.pem"}},
    }
    users = {"issuer": "idp", "audience": "app", "secret": JWT_SECRET, "environments": ["forwarding", "main"]}
    return serve_api(
        CONNECTOR, connections, settings={"auth": {"jwt": users}}, files=files, env={"SHOP_TOKEN": SECRETS[4]}
    )


def echo(call):
    return f"{call.target} {' '.join(call.headers.values())}"


def leaked(api, *shown):
    text = json.dumps(shown) + api.server.output
    basic = base64.b64encode(f"service-account:{SECRETS[2]}".encode()).decode()
    return [secret for secret in (*SECRETS, "key%26of", basic, USER) if secret in text]


def test_basic_auth(api, upstream):
    upstream.on("GET /it", {})
    api.data("get", on="basic")
    encoded = upstream.calls[0].headers["Authorization"].removeprefix("Basic ")
    assert base64.b64decode(encoded).decode() == f"service-account:{SECRETS[2]}"


def test_a_success_keeps_ordinary_values_and_loses_echoed_secrets(api, upstream):
    upstream.on("GET /it", lambda call: {"target": call.target, **call.headers})
    data = api.data("get", on="static")
    assert data["target"] == "/it?api_key=[redacted]&region=eu-central"
    assert [data[name] for name in ("Authorization", "Cookie", "X-Shop")] == ["[redacted]"] * 3
    assert (data["Accept"], data["X-Api-Version"]) == ("application/json", "2024-06-20")
    upstream.on("GET /it", ["midnight-blue", "service-account", SECRETS[3]])
    assert api.data("get", on="static") == ["midnight-blue", "service-account", "[redacted]"]


def test_a_secret_is_found_however_json_escapes_it(api, upstream):
    upstream.on(
        "GET /it", Answer(rb'{"t0ken\u002Bof\/the\u003dHeader": ["a \"t0ken+of\/the=Header\\", 1.10]}')
    )
    assert api.data("get", on="static") == {"[redacted]": ['a "[redacted]\\', 1.1]}
    assert api.data("text", on="static") == r'{"[redacted]": ["a \"[redacted]\\", 1.10]}'


@pytest.mark.parametrize("on", ["static", "basic", "forwarding"])
@pytest.mark.parametrize(
    "answer",
    [
        lambda call: Answer({"message": echo(call), "errors": {"a": [echo(call)]}}, 400),
        lambda call: Answer(echo(call).encode(), 401),
        lambda call: Answer({"trace": echo(call)}, 500),
        lambda call: Answer(f"<html>{echo(call)}".encode()),
        lambda call: Answer({}, 202, {"Echo": echo(call)}),
    ],
)
def test_an_echoed_secret_is_in_no_error_or_log(api, upstream, on, answer):
    upstream.on("GET /it", answer)
    error = api.error("get", on=on, **({"token": USER} if on == "forwarding" else {}))
    log = api.log_of(error)
    assert "[redacted]" in json.dumps(error) + log
    assert leaked(api, error) == []


@pytest.mark.parametrize("answer", [Answer(delay=5), Answer(drop=True)])
def test_an_upstream_that_hangs_or_drops_shows_no_secret(api, upstream, answer):
    upstream.on("GET /it", answer)
    error = api.error("quick", on="static")
    assert error["code"] in api.log_of(error)
    assert leaked(api, error) == []


def test_an_end_users_token_is_forwarded_only_where_listed_and_is_a_secret(api, upstream):
    upstream.on("GET /it", lambda call: [call.headers["Authorization"]])
    assert api.data("get", on="forwarding", token=USER) == ["[redacted]"]
    assert upstream.calls[0].headers["Authorization"] == f"Bearer {USER}"
    assert api.data("get", token=USER) == [None]


@pytest.mark.parametrize(("status", "code"), [(401, "authentication-error"), (403, "permission-denied")])
def test_a_refusal_of_forwarded_credentials_is_the_callers(api, upstream, status, code):
    upstream.on("GET /it", Answer(status=status))
    error = api.error("get", on="forwarding", token=USER)
    assert (error["class"], error["code"]) == ("auth", code)


@pytest.mark.parametrize("on", ["trusting", "identified"])
def test_tls_with_a_private_authority_and_a_client_certificate(api, on):
    assert api.data("post", on=on) == "secure"


@pytest.mark.parametrize("on", ["untrusting", "misnamed"])
def test_a_certificate_is_verified(api, on):
    error = api.error("post", on=on)
    assert (error["code"], error["outcomeUnknown"]) == ("connection-error", False)
    assert error["message"] == "The upstream's TLS certificate was not accepted"


@pytest.mark.parametrize("on", ["anonymous", "untrusted-tokens"])
def test_other_tls_failures(api, on):
    assert api.error("post", on=on)["code"] == "connection-error"


@pytest.mark.parametrize("on", ["junk-identity", "junk-authority"])
def test_a_tls_file_that_is_damaged(api, on):
    error = api.error("post", on=on)
    assert (error["code"], error["outcomeUnknown"]) == ("invalid-configuration", False)


@pytest.fixture
def tokens(upstream):
    """Starts a token endpoint that numbers its tokens, and gives the numbers that calls then carried."""
    numbers = itertools.count(1)

    def issue(delay=0, **grant):
        upstream.on(
            "POST /token",
            lambda call: Answer({"access_token": f"access-{next(numbers):04}", **grant}, delay=delay),
        )
        upstream.on("GET /it", {})
        return lambda: [
            int(call.headers["Authorization"].removeprefix("Bearer access-"))
            for call in upstream.calls
            if call.path == "/it"
        ]

    return issue


def test_a_token_is_fetched_once_and_kept(api, upstream, tokens):
    carried = tokens(expires_in="3600")
    assert [api.data("get", on="cached") for _ in range(2)] == [{}, {}]
    [request] = upstream.calls_to("POST /token")
    assert (carried(), request.body) == ([1, 1], b"grant_type=client_credentials")
    assert (
        base64.b64decode(request.headers["Authorization"].removeprefix("Basic "))
        == b"my%20id:client%3Asecret"
    )


def test_client_credentials_in_the_body(api, upstream, tokens):
    tokens()
    api.data("get", on="body")
    assert upstream.calls[0].headers["Authorization"] is None
    assert parse_qs(upstream.calls[0].body.decode()) == {
        "grant_type": ["client_credentials"],
        "scope": ["read write"],
        "audience": ["crm"],
        "client_id": ["my id"],
        "client_secret": ["client:secret"],
    }


def test_a_token_is_renewed_before_it_expires(api, tokens):
    carried = tokens(expires_in=2)
    api.data("get", on="expiring")
    time.sleep(1.05)
    api.data("get", on="expiring")
    assert carried() == [1, 2]


def test_a_revoked_token_is_renewed_after_a_401(api, upstream, tokens):
    carried = tokens()
    upstream.on("POST /it", "first", Answer(status=401), "second")
    assert [api.data("post", on="revoked") for _ in range(2)] == ["first", "second"]
    assert carried() == [1, 1, 2]


def test_a_second_401_is_final(api, upstream, tokens):
    carried = tokens()
    upstream.on("GET /it", Answer(status=401))
    assert (api.error("get", on="refused")["code"], carried()) == ("upstream-auth-error", [1, 2])


def test_overlapping_calls_share_one_fetch_and_one_renewal(api, upstream, tokens):
    carried = tokens(delay=0.1)
    upstream.on(
        "GET /it", lambda call: Answer({}, 401 if call.headers["Authorization"].endswith("1") else 200)
    )
    fields = " ".join(f'{alias}: apiGet(on: "shared") {{ success }}' for alias in "abcde")
    assert list(api.server.graphql(f"{{ {fields} }}")["data"].values()) == [{"success": True}] * 5
    assert (sorted(carried()), len(upstream.calls_to("POST /token"))) == ([1] * 5 + [2] * 5, 2)


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (Answer({"error": "invalid_client", "got": "client:secret"}, 401), "upstream-auth-error"),
        (Answer({"error": "invalid_scope"}, 400), "upstream-auth-error"),
        (Answer(b"<html>"), "upstream-auth-error"),
        (Answer({"access_token": "a\r\nX: 1"}), "upstream-auth-error"),
        (Answer(status=429), "rate-limit"),
        (Answer(status=500), "unavailable"),
        (Answer(drop=True), "connection-error"),
    ],
)
def test_a_write_without_a_token_is_not_applied(api, upstream, answer, code):
    upstream.on("POST /token", answer)
    error = api.error("post", on="failing")
    assert (error["code"], error["outcomeUnknown"], upstream.calls_to("POST /it")) == (code, False, [])
    assert "client:secret" not in json.dumps(error) + api.log_of(error)


def test_a_slow_token_outlives_the_call_that_asked_for_it(api, upstream, tokens):
    carried = tokens(delay=1)
    error = api.error("quick-post", on="slow")
    assert (error["code"], error["outcomeUnknown"]) == ("timeout", False)
    assert (api.data("get", on="slow"), carried()) == ({}, [1])


def test_an_access_token_is_a_secret(api, upstream, tokens):
    tokens()
    upstream.on("GET /it", lambda call: [call.headers["Authorization"], "client:secret"])
    assert api.data("get", on="echoed") == ["[redacted]", "[redacted]"]
