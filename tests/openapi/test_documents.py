"""Where a document comes from, and what its references may reach."""

import json

import pytest

from clearfault.errors.entry import AppError
from clearfault.importers.openapi import import_openapi
from support.programs import free_port
from support.server import cli, write_project
from support.upstream import Answer, Upstream


def returning(*references):
    def operation(reference):
        return {
            "get": {"responses": {"200": {"content": {"application/json": {"schema": {"$ref": reference}}}}}}
        }

    return {"openapi": "3.0.3", "paths": {f"/r{n}": operation(each) for n, each in enumerate(references)}}


def test_files_beside_the_document_refer_to_each_other(tmp_path, import_into):
    files = {
        "api/openapi.yaml": """
            openapi: 3.0.3
            paths:
              /pets: {$ref: 'paths/all pets.yaml'}
            components:
              schemas:
                Pet: {$ref: schemas/pet.yaml}
                Tag: {type: string}
            """,
        "api/paths/all pets.yaml": """
            get:
              operationId: listPets
              parameters: [$ref: '../common.json#/limit']
              responses:
                200:
                  content: {application/json: {schema: {$ref: ../schemas/pet.yaml}}}
            """,
        "api/common.json": {"limit": {"name": "limit", "in": "query", "schema": {"type": "integer"}}},
        "api/schemas/pet.yaml": """
            properties:
              parent: {$ref: '#'}
              tag: {$ref: '../openapi.yaml#/components/schemas/Tag'}
              label: {$ref: '#/definitions/Tag'}
            definitions:
              Tag: {type: integer}
            """,
    }
    _, connector = import_into(write_project(tmp_path, files), tmp_path / "api/openapi.yaml", "pets")
    assert connector["actions"] == {
        "list-pets": {
            "method": "GET",
            "path": "/pets",
            "params": {"type": "object", "properties": {"limit": {"type": "integer", "in": "query"}}},
            "output": {"$ref": "#/types/Pet"},
        }
    }
    references = {"parent": "#/types/Pet", "tag": "#/types/Tag", "label": "#/types/Tag2"}
    assert connector["types"] == {
        "Pet": {"properties": {name: {"$ref": target} for name, target in references.items()}},
        "Tag": {"type": "string"},
        "Tag2": {"type": "integer"},
    }


def test_a_file_refers_to_nothing_outside_its_folder(tmp_path, upstream):
    private = tmp_path / "private.json"
    references = ["../private.json", "%2E%2E/private.json", str(private), private.as_uri(), "link.json"]
    document = returning(*references, f"{upstream.url}/private.json")
    write_project(tmp_path, {"private.json": {"description": "private"}, "api/api.json": document})
    (tmp_path / "api/link.json").symlink_to(private)
    imported = import_openapi(str(tmp_path / "api/api.json"), "api", [])
    assert "types" not in imported.connector
    assert ["outside the document's folder" in reason for reason in imported.skipped] == [True] * 6
    assert upstream.calls == []


def test_a_fetched_document_refers_only_to_its_host(tmp_path, upstream):
    write_project(tmp_path, {"private.json": {"description": "private"}})
    with Upstream() as other:
        references = ["pet.json", (tmp_path / "private.json").as_uri(), f"{other.url}/a.json", "away.json"]
        upstream.on("GET /docs", Answer(status=302, headers={"Location": "/v1/openapi.json"}))
        upstream.on("GET /v1/openapi.json", returning(*references) | {"servers": [{"url": "api"}]})
        upstream.on("GET /v1/pet.json", {"type": "object"})
        upstream.on("GET /v1/away.json", Answer(status=302, headers={"Location": f"{other.url}/a.json"}))
        imported = import_openapi(f"{upstream.url}/docs", "api", [])
        assert other.calls == []
    assert imported.connector["types"] == {"pet": {"type": "object"}}
    assert ["not on the document's host" in reason for reason in imported.skipped] == [True] * 3
    assert imported.connection == {"connector": "api", "base-url": f"{upstream.url}/v1/api"}


def test_credentials_in_the_url_are_sent_and_never_shown(upstream):
    upstream.on("GET /openapi.json", returning("gone.json"))
    url = upstream.url.replace("//", "//me:secret@")
    assert "secret" not in repr(import_openapi(f"{url}/openapi.json?key=secret", "api", []))
    assert [call.headers["Authorization"] for call in upstream.calls] == ["Basic bWU6c2VjcmV0"] * 2
    with pytest.raises(AppError) as refusal:
        import_openapi(f"{url}/other.json?key=secret", "api", [])
    assert str(refusal.value) == f"Cannot import {upstream.url}/other.json: the server answered 404 Not Found"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"swagger": "2.0", "paths": {"/a": {"get": {"summary": "Café 🙂"}}}}, indent="\t"),
        "\n---\nswagger: 2.0\npaths:\n  /a:\n    GET: {summary: Café 🙂}\n",
    ],
    ids=["json", "yaml"],
)
def test_a_document_is_read_as_editors_save_it(tmp_path, content, encoding):
    (tmp_path / "api.txt").write_text(content, encoding=encoding, newline="\r\n")
    actions = import_openapi(str(tmp_path / "api.txt"), "api", []).connector["actions"]
    assert actions == {"get-a": {"description": "Café 🙂", "method": "GET", "path": "/a"}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it has neither 'swagger: 2.0' nor 'openapi: 3.x' at its top"),
        (b"[1, 2]", "it has neither 'swagger: 2.0' nor 'openapi: 3.x' at its top"),
        (b"<!DOCTYPE html><title>Swagger UI</title>", "it is a web page"),
        (b'{"openapi": "3.1.0",\n "paths": {]}', "line 2 is neither JSON nor YAML"),
        (b"openapi: caf\xe9\n", "save it as UTF-8"),
        (b"openapi: 3.1.0\npaths: {}", "The document has no operation to import"),
        (b"openapi: 3.1.0\npaths: {/a: {trace: {}}}", "TRACE /a: not imported"),
    ],
)
def test_what_is_no_usable_document_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "api.yaml").write_bytes(content)
    with pytest.raises(AppError, match=cause):
        import_openapi(str(tmp_path / "api.yaml"), "api", [])


def test_the_command_names_a_source_that_it_cannot_read(tmp_path):
    causes = {"absent.yaml": "No such file or directory", f"http://127.0.0.1:{free_port()}/a": "refused"}
    for source, cause in causes.items():
        done = cli("import", "openapi", source, "--name", "api", cwd=tmp_path)
        assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert list(tmp_path.iterdir()) == []
