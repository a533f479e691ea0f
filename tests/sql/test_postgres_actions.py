"""Statements that only PostgreSQL has."""

SCHEMA = """
    create type mood as enum ('ok', 'sad');
    create table tasks (id serial primary key, mood mood, due date, doc jsonb);
    create table archive (like tasks);
    insert into tasks (mood, due) values ('ok', '2024-01-10'), ('sad', '2024-01-20'), ('sad', '2024-01-30');
    create function refuse(state text) returns int language plpgsql
        as $body$ begin raise 'a private reason' using errcode = state; end $body$;
"""
CONNECTOR = """
    actions:
      archive:
        sql: with moved as (delete from tasks where id = :id returning *)
          insert into archive select * from moved returning id, mood
        params: {properties: {id: {type: integer}}}
      find:
        sql: select id, due - :days as early, $q$:a;$q$ as quoted, (array[7, 8])[1:1] as slice,
          :doc::jsonb as doc from tasks where id = any(:ids) and mood = :mood order by id desc
        read-only: true
        params:
          properties: {ids: {type: array}, days: {type: integer}, mood: {type: string}, doc: {type: object}}
      values:
        sql: select 1234567890123456789012345678901234567890::numeric as long, 'NaN'::float8 as nan,
          timestamptz '2024-01-01 01:00+01' as moment, '\\x00ff'::bytea as bytes, array[1.50] as prices
      refuse:
        sql: select refuse(:state)
        params: {properties: {state: {type: string}}}
    errors:
      - {class: declined, when: "body.code == 'P0001'", message: The account is frozen}
"""


def test_a_with_clause_may_write(on_postgres):
    assert on_postgres.server.invoke("db", "archive", {"id": 1})["data"] == [{"id": 1, "mood": "ok"}]
    assert on_postgres.sql("select id from tasks order by id") == [["2"], ["3"]]


def test_a_param_takes_the_type_that_its_place_needs(on_postgres):
    params = {"ids": [2, 3, 9], "days": 5, "mood": "sad", "doc": {"a": 1}}
    rest = {"quoted": ":a;", "slice": [7], "doc": {"a": 1}}
    assert on_postgres.server.invoke("db", "find", params)["data"] == [
        {"id": 3, "early": "2024-01-25", **rest},
        {"id": 2, "early": "2024-01-15", **rest},
    ]
    refused = on_postgres.server.invoke("db", "find", params | {"mood": "glad"})
    assert refused["errors"] == ["mood does not fit its type in the database"]


def test_results_are_exact_without_an_output_schema(on_postgres):
    assert on_postgres.server.invoke("db", "values")["data"] == [
        {
            "long": "1234567890123456789012345678901234567890",
            "nan": "NaN",
            "moment": "2024-01-01T00:00:00+00:00",
            "bytes": "AP8=",
            "prices": ["1.50"],
        }
    ]


def test_the_sqlstate_decides_the_code_unless_a_rule_does(on_postgres):
    query = "mutation ($state: String) { dbRefuse(state: $state) { errors { code message outcomeUnknown } } }"
    codes = {
        "40P01": "locked",
        "55P03": "locked",
        "53300": "unavailable",
        "53100": "storage-error",
        "42501": "upstream-auth-error",
        "AB123": "api-error",
        "P0001": "declined",
    }
    for state, code in codes.items():
        [error] = on_postgres.server.field(query, {"state": state})["errors"]
        assert (error["code"], error["outcomeUnknown"]) == (code, False)
        assert "private" not in error["message"]
