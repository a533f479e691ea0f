"""The real Apollo Client and urql, with the recipes that docs/front-end-errors.md shows."""

import re
import shutil
import sqlite3
import uuid
from contextlib import closing

import pytest

from support.clients import PACKAGES, tsc
from support.programs import ROOT
from support.server import OWNER_TOKEN, bearer, write_project

NORMALIZING = ("apollo", "urql")
ALL = (*NORMALIZING, "urql-documents")
PROJECT = {
    "clearfault.yaml": """
        default-environment: eu
        connections:
          eu: {connector: shop, url: 'sqlite:///eu.db'}
          us: {connector: shop, url: 'sqlite:///us.db'}
        environments: {eu: {db: eu}, us: {db: us}}
    """,
    "shop.connector.yaml": """
        name: shop
        driver: sql
        entities:
          customer:
            table: customers
            key: id
            fields: {id: {type: integer}, name: {type: string}, note: {type: string}}
            relations: {orders: {entity: order, many: true, join: {id: customer}}}
          order:
            table: orders
            key: id
            fields: {id: {type: integer}, customer: {type: integer}, item: {type: string}}
    """,
    "look.flow.yaml": """
        name: look
        steps: [{id: find, on: db, get: customer, with: {id: 1}}]
        output: {success: false, id: 1}
    """,
}


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("project"), PROJECT)
    for region in ("eu", "us"):
        with closing(sqlite3.connect(folder / f"{region}.db")) as database:
            database.executescript(f"""
                create table customers (id integer primary key, name text, note text);
                create table orders (id integer primary key, customer integer, item text);
                insert into customers values (1, '{region} customer', null);
                insert into orders values (1, 1, '{region} item');
            """)
    return serve_for_module(folder)


@pytest.fixture(scope="module")
def play(node, server):
    page = (ROOT / "docs/front-end-errors.md").read_text()
    recipes = dict(re.findall(r"```ts\n// ((?:apollo|urql)\.ts)\n(.*?)```", page, re.DOTALL))
    folder = write_project(node.folder / "recipes", recipes)
    tsc(folder, "--noCheck", "--module", "nodenext", *recipes)
    shutil.copy(PACKAGES / "graphql-clients.js", folder)

    def play(kind, *operations, **settings):
        given = {"kind": kind, "url": f"{server.url}/graphql", "token": OWNER_TOKEN} | settings
        body = "return (await load('./recipes/graphql-clients.js')).play(given)"
        results = node.run(body, operations=operations, **given)
        assert settings.get("stock") or [each for result in results for each in result["warnings"]] == []
        return results

    return play


MISSING = """{ shopCustomer(id: 9) { success requestId data { id } errors { ...Why } } }
    fragment Why on Failure { code message retryable details { loc msg } }"""
CUSTOMER = (
    'query ($on: String = "us") { shopCustomer(id: 1, on: $on) { data { id name note orders { id item } } } }'
)
EU, US = [CUSTOMER, {"on": "eu"}], [CUSTOMER, {}]


def seen(result, field="shopCustomer"):
    customer = result["data"][field]["data"]
    return customer["name"], customer["orders"][0]["item"]


@pytest.mark.parametrize("kind", NORMALIZING)
def test_without_the_recipe_a_failure_is_data_and_two_connections_mix(play, kind):
    missing, _, _, again = play(kind, "{ shopCustomer(id: 9) { success } }", EU, US, EU, stock=True)
    assert (missing["data"], missing["errors"]) == ({"shopCustomer": {"success": False}}, [])
    assert seen(again) == ("us customer", "us item")


@pytest.mark.parametrize("kind", ALL)
def test_a_failed_payload_is_an_error_and_is_not_cached(play, kind):
    for result in play(kind, MISSING, MISSING):
        [error] = result["errors"]
        assert (error["name"], error["code"], result["codes"]) == (
            "NotFoundError",
            "not-found",
            ["NOT_FOUND"],
        )
        assert re.fullmatch("[0-9a-f]{24}", error["requestId"])
        assert (result["data"], len(result["requests"])) == (None, 1)


@pytest.mark.parametrize("kind", ALL)
def test_both_kinds_of_failure_spare_their_siblings(play, kind):
    query = """{ good: shopCustomer(id: 1) { success data { name } } run(id: "none") { id }
        unbound: shopCustomer(id: 1, on: "asia") { errors { code hint } } }"""
    [result] = play(kind, [query, {}, "all"])
    assert result["data"] == {
        "good": {"success": True, "data": {"name": "eu customer"}},
        "run": None,
        "unbound": None,
    }
    assert [error["code"] for error in result["errors"]] == ["not-found", "binding-missing"]
    assert (result["codes"], result["errors"][1]["hint"]["candidates"]["envs"]) == (
        ["NOT_FOUND", None],
        ["eu", "us"],
    )


@pytest.mark.parametrize("kind", ALL)
def test_id_1_of_two_connections_stays_two_objects(play, kind):
    both = """{ ...Europe ... on Query { b: shopCustomer(id: 1, on: "us") { data { ...Fields } } } }
        fragment Europe on Query { a: shopCustomer(id: 1, on: "eu") { data { ...Fields } } }
        fragment Fields on ShopCustomer { id name orders { id item } }"""
    eu, us = ("eu customer", "eu item"), ("us customer", "us item")
    results = play(kind, EU, US, EU, US)
    assert [seen(result) for result in results] == [eu, us, eu, us]
    assert [len(result["requests"]) for result in results] == [1, 1, 0, 0]
    for result in play(kind, both, both):
        assert (seen(result, "a"), seen(result, "b")) == (eu, us)


@pytest.mark.parametrize("kind", NORMALIZING)
def test_a_mutation_updates_the_cache_of_its_own_connection(play, kind):
    note = str(uuid.uuid4())
    change = f"""mutation {{
        shopCustomerUpdate(id: 1, on: "us", data: {{note: "{note}"}}) {{ data {{ id note }} }} }}"""
    *_, eu, us = play(kind, EU, US, change, EU, US)
    assert [each["data"]["shopCustomer"]["data"]["note"] for each in (eu, us)] == [None, note]
    assert eu["requests"] == us["requests"] == []


@pytest.mark.parametrize("kind", NORMALIZING)
def test_two_selections_of_one_payload_do_not_evict_each_other(play, kind):
    flag = '{ shopCustomer(id: 1, on: "eu") { success } }'
    assert [len(result["requests"]) for result in play(kind, EU, flag, EU, flag)] == [1, 1, 0, 0]


@pytest.mark.parametrize("kind", NORMALIZING)
def test_runs_keep_their_own_steps_and_an_output_is_no_payload(play, kind):
    ids = {env: str(uuid.uuid4()) for env in ("eu", "us")}
    starts = [f'mutation {{ runLook(env: "{env}", runId: "{id}") }}' for env, id in ids.items()]
    eu, us = (f'{{ run(id: "{id}") {{ id steps {{ id connection }} }} }}' for id in ids.values())
    started, *_, again = play(kind, *starts, eu, us, eu)
    assert started["data"] == {"runLook": {"success": False, "id": 1}}
    assert (again["data"]["run"]["steps"], again["requests"]) == ([{"id": "find", "connection": "eu"}], [])


@pytest.mark.parametrize("kind", NORMALIZING)
def test_a_key_of_another_name_is_selected_as_id(play, kind):
    record = "{ data { id: name note } }"
    query, note = f'{{ shopCustomer(id: 1, on: "us") {record} }}', str(uuid.uuid4())
    change = f'mutation {{ shopCustomerUpdate(id: 1, on: "us", data: {{note: "{note}"}}) {record} }}'
    *_, again = play(kind, query, change, query)
    assert (again["data"]["shopCustomer"]["data"]["note"], again["requests"]) == (note, [])


def test_apollo_identifies_a_record_and_its_error_link_sees_a_failed_payload(play, node, server):
    body = """
        const { gql, HttpLink } = await load("@apollo/client");
        const { ErrorLink } = await load("@apollo/client/link/error");
        const { createApollo } = await load("./recipes/apollo.js");
        const apollo = createApollo(new HttpLink(given.link)), seen = [];
        const errorLink = new ErrorLink(({ error }) => void seen.push(cf.errorFromGraphQL(error.errors[0])));
        apollo.setLink(errorLink.concat(apollo.link));
        for (const query of given.queries) await apollo.query({ query: gql(query), errorPolicy: "all" });
        const key = apollo.cache.identify({ __typename: "ShopOrder", id: 1, __on: "us" });
        return [seen.map(({ code }) => code), apollo.cache.extract()[key].item];
    """
    link = {"uri": f"{server.url}/graphql", "headers": bearer(OWNER_TOKEN)}
    assert node.run(body, link=link, queries=[CUSTOMER, MISSING]) == [["not-found"], "us item"]


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("kind", NORMALIZING)
def test_a_persisted_query_is_sent_whole_only_once(play, kind, method):
    query = f"query Q{uuid.uuid4().hex} {{ shopCustomer(id: 1) {{ data {{ name }} }} }}"
    [first], [second] = play(kind, query, persisted=method), play(kind, query, persisted=method)
    assert [request.split()[1] for request in first["requests"]] == ["hash", "text"]
    assert second["requests"] == [f"{method} hash"]
    assert first["data"] == second["data"] == {"shopCustomer": {"data": {"name": "eu customer"}}}
