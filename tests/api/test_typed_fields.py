"""What JSON Schemas become in GraphQL, and how values cross both ways."""

import pytest
from graphql import build_schema, get_named_type, print_type

from support.server import cli
from support.upstream import Answer

CONNECTOR = """
name: zoo
driver: http
types:
  Animal:
    type: object
    description: One animal.
    required: [name, kind]
    properties:
      id: {type: integer, readOnly: true}
      name: {type: string, description: What it answers to.}
      kind: {type: string, enum: [cat, sea lion, 'true', 1st], default: cat}
      legs: {type: integer, format: int32, default: 4}
      weight: {anyOf: [{type: number}, {type: 'null'}]}
      price: {type: string, format: decimal}
      password: {type: string, writeOnly: true}
      first-seen: {type: string, format: date-time}
      first_seen: {type: boolean}
      __meta: {type: object, additionalProperties: {type: string}}
      either: {oneOf: [{type: string}, {type: integer}]}
      tags: {type: array, items: {type: string}, default: [new]}
      mother: {$ref: '#/types/Animal'}
  Pet:
    allOf: [{$ref: '#/types/Animal'}, {properties: {home: {type: string}}}]
  Loop:
    type: object
    required: [next]
    properties:
      next: {$ref: '#/types/Loop'}
      wider: {allOf: [{$ref: '#/types/Loop'}, {properties: {next: {description: Again.}}}]}
      lists: {$ref: '#/types/Lists'}
      bad-default: {type: integer, format: int32, default: many}
  Lists: {type: array, items: {$ref: '#/types/Lists'}}
  Base: {type: object}
  Place: {properties: {name: {type: string}, within: {$ref: '#/types/Place'}}}
  Cage: {allOf: [{$ref: '#/types/Place'}, {properties: {within: {$ref: '#/types/Cage'}}}]}
  Tree: {type: array, items: {properties: {branches: {$ref: '#/types/Tree'}}}}
  Map:
    properties:
      cat: {allOf: [{$ref: '#/types/Base'}, {properties: {purrs: {type: boolean}}}]}
      dog: {allOf: [{$ref: '#/types/Base'}, {properties: {barks: {type: boolean}}}]}
      named: {$ref: '#/types/Place', required: [name]}
      place: {$ref: '#/types/Place'}
      cage: {$ref: '#/types/Cage'}
      tree: {$ref: '#/types/Tree'}
      inset: {$ref: '#/types/Map', properties: {scale: {type: number}}}
      back: {anyOf: [{allOf: [{$ref: '#/types/Map'}, {properties: {side: {}}}]}, {type: 'null'}]}
    unevaluatedProperties: {$ref: '#/types/Lists'}
actions:
  list: {method: GET, path: /animals, output: {type: array, items: {$ref: '#/types/Pet'}},
         params: {properties: {on: {type: string}, page-size: {type: integer, default: 20}}}}
  add: {method: POST, path: /animals, params: {properties: {body: {$ref: '#/types/Animal'}}}}
  change: {method: PATCH, path: /animals, params: {properties: {body: {$ref: '#/types/Animal'}}}}
  get-loop: {method: POST, path: /loop, params: {properties: {body: {$ref: '#/types/Loop'}}}}
  get_loop: {method: POST, path: /loop, output: {$ref: '#/types/Loop'}}
  draw: {method: POST, path: /maps, params: {properties: {body: {$ref: '#/types/Map'}}}}
  search: {method: GET, path: /animals, params: {type: object, additionalProperties: true}}
"""


@pytest.fixture(scope="module")
def zoo(serve_for_module, module_upstream):
    project = {
        "connections": {"zoo": {"connector": "zoo", "base-url": module_upstream.url}},
        "environments": {"dev": {"zoo": "zoo"}},
    }
    return serve_for_module({"clearfault.yaml": project, "zoo.connector.yaml": CONNECTOR})


@pytest.fixture(scope="module")
def schema(zoo):
    return build_schema(cli("schema", zoo.folder).stdout)


def types_of(kind):
    return {name: str(field.type) for name, field in kind.fields.items()}


def test_an_output_type(schema):
    assert types_of(schema.type_map["ZooAnimal"]) == {
        "id": "BigInt",
        "name": "String",
        "kind": "ZooAnimalKind",
        "legs": "Int",
        "weight": "Float",
        "price": "Decimal",
        "first_seen_0683": "String",
        "first_seen": "Boolean",
        "_meta": "JSON",
        "either": "JSON",
        "tags": "[String]",
        "mother": "ZooAnimal",
    }
    assert schema.type_map["ZooPet"].fields.keys() == schema.type_map["ZooAnimal"].fields.keys() | {"home"}
    assert schema.type_map["ZooAnimal"].description == "One animal."
    assert schema.type_map["ZooAnimal"].fields["name"].description == "What it answers to."


def test_an_input_type_has_defaults_and_a_patch_has_none(schema):
    printed = print_type(schema.type_map["ZooAnimalInput"])
    for line in (
        "name: String!",
        "Kind = cat",
        "legs: Int = 4",
        'tags: [String!] = ["new"]',
        "password: String",
    ):
        assert line in printed
    assert "id" not in schema.type_map["ZooAnimalInput"].fields
    assert " = " not in print_type(schema.type_map["ZooAnimalPatch"])


def test_names_that_collide_and_types_that_require_themselves(schema):
    assert len([name for name in schema.mutation_type.fields if name.startswith("zooGetLoop")]) == 2
    assert types_of(schema.type_map["ZooLoopInput"])["next"] == "ZooLoopInput"


def test_types_that_extend_others_stay_apart_and_may_contain_themselves(schema):
    def below(field):
        return get_named_type(schema.type_map["ZooMapInput"].fields[field].type)

    assert (types_of(below("cat")), types_of(below("dog"))) == ({"purrs": "Boolean"}, {"barks": "Boolean"})
    assert types_of(below("place")) == {"name": "String", "within": "ZooPlaceInput"}
    assert types_of(below("tree")) == {"branches": "[ZooTreeItemInput!]"}
    assert types_of(below("cage"))["within"] == "ZooCageWithinInput"
    assert types_of(schema.type_map["ZooCageWithinInput"])["within"] == "ZooCageWithinInput"
    for field in ("inset", "back"):
        assert below(field).fields[field].type is below(field)


def test_long_chains_of_references(serve):
    def chain(name, length, link):
        links = {f"{name}{n}": link({"$ref": f"#/types/{name}{n + 1}"}) for n in range(length)}
        return links | {f"{name}{length}": {"properties": {"end": {"type": "string"}}}}

    types = chain("Next", 1050, lambda next: {"properties": {"next": next}})
    types |= chain("Alias", 1050, lambda next: next) | chain("Twice", 40, lambda next: {"allOf": [next] * 2})
    body = {"properties": {name: {"$ref": f"#/types/{name}0"} for name in ("Next", "Alias", "Twice")}}
    action = {"method": "POST", "path": "/", "params": {"properties": {"body": body}}, "output": body}
    connector = {"name": "z", "driver": "http", "types": types, "actions": {"go": action}}
    server = serve({"clearfault.yaml": {}, "z.connector.yaml": connector})
    token = cli("token", "create", "--scope", "invoke:z", "--project", server.folder).stdout.strip()
    for name in ("ZNext1050Input", "ZTwice0Input"):
        query = f'{{ __type(name: "{name}") {{ inputFields {{ name }} }} }}'
        assert server.field(query, token=token) == {"inputFields": [{"name": "end"}]}


@pytest.mark.parametrize("literal", ['"ten"', "9007199254740993.5", "1e9999999"])
def test_a_bad_literal_of_our_scalars_has_its_place(zoo, literal):
    [error] = zoo.graphql(f"{{ zooList(page_size: {literal}) {{ success }} }}")["errors"]
    assert error["message"] == "BigInt must be an integer, or a string of digits"
    assert error["locations"] == [{"line": 1, "column": 22}]


def test_a_null_variable_in_introspection_is_the_callers_mistake(zoo):
    refusal = zoo.refusal('query ($name: String = "Query") { __type(name: $name) { name } }', {"name": None})
    assert refusal["errorCode"] == "invalid-parameters"


def test_an_integer_with_a_point_or_an_exponent_keeps_its_value(zoo, upstream):
    upstream.on("GET /animals", Answer(b'[{"id": 1e23}, {"id": 9007199254740993.0}]'))
    data = zoo.field("{ zooList(page_size: 1e23) { data { id } } }")["data"]
    assert data == [{"id": str(10**23)}, {"id": "9007199254740993"}]
    assert upstream.calls[0].target == f"/animals?page-size={10**23}"


@pytest.mark.parametrize("number", [b"1e9999999", b"9" * 5000], ids=["exponent", "digits"])
def test_a_number_that_cannot_be_held_is_the_upstreams_fault(zoo, upstream, number):
    upstream.on("GET /animals", Answer(b'[{"id": %b}]' % number))
    for _ in range(3):
        result = zoo.field("{ zooList { data { id } errors { code } } }")
        assert result == {"data": None, "errors": [{"code": "upstream-parse-error"}]}


def test_inputs_reach_the_upstream_under_their_own_names(zoo, upstream):
    zoo.field("""mutation { zooAdd(body: {name: "A", kind: sea_lion, weight: null, price: 3.14,
        password: null, first_seen_0683: "2020-01-01", _meta: {a: "b"},
        mother: {name: "B", kind: true_}}) { success } }""")
    defaults = {"legs": 4, "tags": ["new"]}
    assert upstream.calls[0].json == defaults | {
        "name": "A",
        "kind": "sea lion",
        "weight": None,
        "price": "3.14",
        "first-seen": "2020-01-01",
        "__meta": {"a": "b"},
        "mother": defaults | {"name": "B", "kind": "true"},
    }


def test_a_patch_sends_only_what_was_given(zoo, upstream):
    zoo.field('mutation { zooChange(body: {name: "A", kind: cat}) { success } }')
    assert upstream.calls[0].json == {"name": "A", "kind": "cat"}


def test_a_param_called_on_and_free_form_params(zoo, upstream):
    zoo.field('{ zooList(on_: "land", on: "dev") { success } }')
    zoo.field('{ zooSearch(params: {q: "a"}) { success } }')
    assert [call.target for call in upstream.calls] == ["/animals?page-size=20&on=land", "/animals?q=a"]


def test_outputs_are_mapped_and_exact(zoo, upstream):
    animal = {"id": 7615917337495251231, "kind": "1st", "first-seen": "x", "price": 2.5, "mother": {"id": 7}}
    upstream.on("GET /animals", [animal])
    for _ in range(3):
        data = zoo.field("{ zooList { data { id kind first_seen_0683 price name mother { id } } } }")["data"]
        assert data == [
            {
                "id": "7615917337495251231",
                "kind": "_1st",
                "first_seen_0683": "x",
                "price": "2.5",
                "name": None,
                "mother": {"id": 7},
            }
        ]


def test_a_value_that_does_not_fit_costs_only_itself(zoo, upstream):
    upstream.on(
        "GET /animals", [{"name": "A", "legs": "four"}, "oops", {"name": "C", "legs": 2, "kind": "dog"}]
    )
    query = "{ zooList { success data { name legs kind } errors { code details { loc } } requestId } }"
    result = zoo.field(query)
    assert result["success"] is True
    assert result["data"] == [
        {"name": "A", "legs": None, "kind": None},
        None,
        {"name": "C", "legs": 2, "kind": None},
    ]
    places = [{"loc": ["0", "legs"]}, {"loc": ["1"]}, {"loc": ["2", "kind"]}]
    assert result["errors"] == [{"code": "upstream-parse-error", "details": places}]
    assert len(upstream.calls) == 1
    assert [line["code"] for line in zoo.logged(result["requestId"])] == ["upstream-parse-error"]


def test_relations_under_aliases_and_with_variables(server):
    query = """query ($first: Int) {
        shopCustomerList(orderBy: "-id", where: {or: [{id: {lt: "9"}}], not: null}) {
        a: data { n: name name: orders(first: $first) { total } }
        b: data { name: orders(orderBy: ["-id"], where: {total: {isNull: false}}) { id } } } }"""
    for _ in range(3):
        assert server.field(query, {"first": 1}) == {
            "a": [{"n": "Globex", "name": [{"total": "7.25"}]}, {"n": "Acme", "name": [{"total": "10.50"}]}],
            "b": [{"name": [{"id": 3}]}, {"name": [{"id": 2}, {"id": 1}]}],
        }
