"""`clearfault check` names every mistake at once, each with its code, file, line and fix."""

import re

import pytest

from support.server import cli, write_project

PROJECT = """\
connections:
  api:
    connector: api
    base-url: http://127.0.0.1:9
environments:
  dev: {api: api}
"""
CONNECTOR = """\
name: api
driver: http
actions:
  ping:
    method: GET
    path: /ping
"""
FILE = "connectors/api.connector.yaml"


def check(folder, project=PROJECT, connector=CONNECTOR, **options):
    (folder / "connectors").mkdir(exist_ok=True)
    for name, content in (("clearfault.yaml", project), (FILE, connector)):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return cli("check", folder, **options)


def places(done):
    return re.findall(r"^(\S+):(\d+): \w+ (V\d{4})", done.stdout, re.MULTILINE)


def test_a_good_project(tmp_path):
    done = check(tmp_path)
    assert (done.returncode, done.stdout) == (0, "OK: 1 connector, 1 connection, 0 flows\n")


def test_all_mistakes_come_at_once(tmp_path):
    project = PROJECT + "  prod: {api: apo}\nlimits:\n  request-timeout: 30\ndefault-enviroment: dev\n"
    connector = CONNECTOR + (
        "    output: {$ref: '#/types/User'}\n"
        "    allow: claim.admin\n"
        "    path: /again\n"
        "errors:\n"
        "  - {class: quota, when: 'status =='}\n"
        "  - class: auth\n"
        "    when: !body.ok\n"
    )
    done = check(tmp_path, project, connector)
    assert done.returncode == 1
    assert places(done)[:6] == [
        ("clearfault.yaml", "7", "V1106"),
        ("clearfault.yaml", "9", "V1103"),
        ("clearfault.yaml", "10", "V1101"),
        (FILE, "7", "V1106"),
        (FILE, "8", "V1202"),
        (FILE, "9", "V1003"),
    ]
    assert {line for _, line, _ in places(done)[6:]} == {"11", "13"}
    assert (FILE, "13", "V1004") in places(done)
    assert "Unknown key 'default-enviroment'.\n  fix: Did you mean 'default-environment'?" in done.stdout
    assert cli("serve", tmp_path).returncode == 1


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{', '.join([f'*{a}'] * 9)}]\n" for a, b in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize(
    ("connector", "code"),
    [
        (CONNECTOR.encode("utf-16"), "V1001"),
        (CONNECTOR.replace("    path", "\tpath"), "V1002"),
        (CONNECTOR + "    allow: !claims.a && claims.b\n", "V1002"),
        ("a: " + "[" * 5000, "V1002"),
        (BOMB, "V1002"),
        ("", "V1102"),
        (CONNECTOR.replace("    path: /ping\n", ""), "V1102"),
        (CONNECTOR.replace("ping:", "a/b:"), "V1105"),
        (CONNECTOR.replace("http", "htp"), "V1106"),
        (CONNECTOR + "    params: {type: objec}\n", "V1201"),
        (CONNECTOR + "    params: {id: {type: integer}}\n", "V1201"),
        (CONNECTOR + "    params: {id: integer}\n", "V1201"),
        (CONNECTOR + "    output: {$schema: 'urn:example:dialect'}\n", "V1201"),
        (CONNECTOR + "    output: {items: {$dynamicRef: '#none'}}\n", "V1201"),
    ],
    ids=range(14),
)
def test_one_mistake_is_one_diagnostic(tmp_path, connector, code):
    done = check(tmp_path, connector=connector)
    assert (done.returncode, [(file, found) for file, _, found in places(done)]) == (1, [(FILE, code)])


def test_a_missing_project(tmp_path):
    done = cli("check", tmp_path / "nowhere")
    assert (done.returncode, places(done)) == (1, [("clearfault.yaml", "1", "V1001")])


def test_an_unset_variable_stops_only_serve(tmp_path):
    done = check(tmp_path, PROJECT.replace("http://127.0.0.1:9", "${env.UNSET_API_URL}"))
    assert (done.returncode, places(done)) == (0, [("clearfault.yaml", "4", "V1104")])
    assert "apiPing" in cli("schema", tmp_path).stdout
    served = cli("serve", tmp_path)
    assert (served.returncode, "UNSET_API_URL is not set" in served.stderr) == (1, True)


def test_files_as_windows_saves_them(tmp_path):
    def saved(text):
        return ("\ufeff\n" + text + "\n\n").replace("\n", "\r\n")

    assert check(tmp_path, saved(PROJECT), saved(CONNECTOR.replace("GET", "get"))).returncode == 0


def test_yaml_words_and_dates_stay_text(serve, upstream, tmp_path):
    project = f"""
        connections:
          api:
            connector: api
            base-url: {upstream.url}
            headers: {{on: NO, X-Mode: off, X-Version: 2022-11-28, X-Set: "${{env.ODD}}"}}
        environments:
          no: {{on: api}}
    """
    server = serve(
        write_project(tmp_path, {"clearfault.yaml": project, FILE: CONNECTOR}), env={"ODD": "a: #b"}
    )
    server.invoke("api", "ping", on="no/on")
    headers = upstream.calls[0].headers
    assert [headers[name] for name in ("on", "X-Mode", "X-Version", "X-Set")] == [
        "NO",
        "off",
        "2022-11-28",
        "a: #b",
    ]


@pytest.mark.parametrize(
    ("code", "start"),
    [
        ("rate-limit", "rate-limit: "),
        ("RATE_LIMITED", "rate-limit: "),
        ("v1315", "V1315: A step names an alias"),
    ],
)
def test_explain(code, start):
    assert cli("explain", code).stdout.startswith(start)


def test_explain_suggests_a_near_code():
    done = cli("explain", "rate-limt")
    assert (done.returncode, done.stderr) == (
        1,
        "not-found: Unknown code 'rate-limt'\n  Did you mean rate-limit?\n",
    )
