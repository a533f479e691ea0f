"""The manual agrees with the product."""

import re
import typing

import msgspec
import pytest

from clearfault.connectors.registry import InstalledDrivers
from clearfault.project.model import ProjectFile
from support.programs import ROOT
from support.server import Server, cli, write_project

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def demo():
    with Server() as server:
        yield server


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    listed = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in listed] == []


def keys_of(kind):
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        for field in msgspec.structs.fields(kind):
            yield field.encode_name
            yield from keys_of(field.type)
    for inner in typing.get_args(kind):
        yield from keys_of(inner)


def test_every_setting_is_documented():
    kinds = [ProjectFile]
    for driver in InstalledDrivers().values():
        kinds += [driver.connection_type, driver.action_type, driver.entity_type]
    manual = "".join(page.read_text() for page in PAGES)
    keys = {key for kind in kinds for key in keys_of(kind)}
    assert len(keys) > 60
    assert {key for key in keys if not re.search(rf"[`. {{]{key}[`.:,}}]", manual)} == set()


def test_the_configuration_examples_pass_check(tmp_path):
    project, connector = blocks("docs/configuration.md", "yaml")
    write_project(tmp_path, {"clearfault.yaml": project, "crm.connector.yaml": connector})
    assert cli("check", tmp_path).returncode == 0


@pytest.mark.parametrize(
    "query", blocks("docs/graphql.md", "graphql"), ids=lambda query: query.split()[2][:16]
)
def test_the_graphql_examples_succeed(demo, query):
    answer = demo.graphql(query)
    assert "errors" not in answer
    assert {payload["success"] for payload in answer["data"].values()} == {True}


def test_the_readme_example_gives_its_answer(demo):
    [query], [answer] = blocks("README.md", "graphql"), blocks("README.md", "json")
    assert demo.graphql(query) == msgspec.json.decode(answer)
