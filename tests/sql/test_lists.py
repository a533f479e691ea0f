"""Filters, orders, pages and relations, against what plain SQL gives."""

import base64
import json
import random

import pytest

VALUES = {
    "rank": [-1, 0, 2, 10],
    "word": ["", "a", "Ab", "ab", "a%", "a_b", "é", "o'k"],
    "price": ["-0.50", "2.00", "10.25"],
    "ratio": [0.1, 0.30000000000000004, 1e-7],
    "done": [False, True],
    "due": ["2020-01-01T00:00:00", "2020-01-01T09:30:00.25", "2021-06-01T12:00:00"],
}
SIGNS = {"eq": "=", "ne": "<>", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}


def literal(value):
    if isinstance(value, str):
        return "'" + value.replace("'", "''").replace("T", " ") + "'"
    return json.dumps(value)


_random = random.Random(1)
ITEMS = ", ".join(
    f"({', '.join(literal(_random.choice([*values, None])) for values in VALUES.values())})"
    for _ in range(40)
)
SCHEMA = f"""
    create table items (id $key, rank integer, word text, price numeric(6, 2), ratio double precision,
                        done boolean, due timestamp);
    insert into items (rank, word, price, ratio, done, due) values {ITEMS};
    create view words as select word, rank from items;
    create view risky as select id, abs(-9223372036854775807 - cast(id as bigint)) as overflow from items;

    create table artists (id $key, name text);
    create table albums (id $key, artist_id integer references artists, title text);
    create table tracks (album_id integer not null references albums, number integer not null,
                         seconds integer, primary key (album_id, number));
    create table plays (id $key, album_id integer, number integer);
    create view numbers as with recursive n (n) as (select 1 union all select n + 1 from n where n < 600)
        select n from n;
    insert into artists (name) select 'artist ' || n from numbers where n <= 60;
    insert into albums (artist_id, title)
        select nullif(n * 7 % 55, 0), 'album ' || n from numbers where n <= 120;
    insert into tracks select n % 110 + 1, n, nullif(n % 9, 0) from numbers;
    insert into plays (album_id, number) values (2, 1), (2, 111), (2, 1), (3, 1), (null, 1);
"""
ONLY_SQLITE = "".join(
    f"create view counted_{table} as select * from {table};" for table in ("artists", "albums", "tracks")
)
# An uncorrelated subquery runs once in each statement that reads the view.
ONLY_POSTGRES = "create sequence statements;" + ONLY_SQLITE.replace(
    ";", " where (select nextval('statements')) > 0;"
)
CONNECTOR = """
    entities:
      item:
        table: items
        key: id
        fields:
          id: {type: integer}
          rank: {type: integer}
          word: {type: string}
          price: {type: string, format: decimal}
          ratio: {type: number}
          done: {type: boolean}
          due: {type: string, format: date-time}
      word:
        table: words
        operations: [list]
        fields: {word: {type: string}, rank: {type: integer}}
      risky:
        table: risky
        key: id
        fields: {id: {type: integer}, overflow: {type: integer}}
      artist:
        table: counted_artists
        key: id
        fields: {id: {type: integer}, name: {type: string}}
        relations:
          albums: {entity: album, many: true, join: {id: artistId}}
      album:
        table: counted_albums
        key: id
        fields: {id: {type: integer}, artistId: {type: integer, column: artist_id}, title: {type: string}}
        relations:
          artist: {entity: artist, join: {artistId: id}}
          tracks: {entity: track, many: true, join: {id: albumId}}
      track:
        table: counted_tracks
        key: [albumId, number]
        fields:
          albumId: {type: integer, column: album_id}
          number: {type: integer}
          seconds: {type: integer}
        relations:
          plays: {entity: play, many: true, join: {albumId: albumId, number: number}}
      song:
        table: tracks
        key: [albumId, number]
        fields: {albumId: {type: integer, column: album_id}, number: {type: integer}}
      play:
        table: plays
        key: id
        fields: {id: {type: integer}, albumId: {type: integer, column: album_id}, number: {type: integer}}
        relations:
          track: {entity: track, join: {albumId: albumId, number: number}}
"""
DISCOGRAPHY = "{ dbArtistList(first: 50) { data { id albums { id tracks { number } } } errors { message } } }"


def random_filter(rng, depth=0):
    """A `where`, and the same in SQL."""
    choice = rng.random() if depth < 3 else 1
    if choice < 0.15:
        where, sql = random_filter(rng, depth + 1)
        return {"not": where}, f"not ({sql})"
    if choice < 0.45:
        join, parts = rng.choice(["and", "or", "or"]), [random_filter(rng, depth + 1) for _ in range(2)]
        return {join: [where for where, _ in parts]}, f" {join} ".join(f"({sql})" for _, sql in parts)
    field, operator = rng.choice(list(VALUES)), rng.choice([*SIGNS, "in", "isNull"])
    if operator == "isNull":
        wanted = rng.random() < 0.5
        return {field: {"isNull": wanted}}, f"{field} is {'' if wanted else 'not'} null"
    if operator == "in":
        values = rng.sample(VALUES[field], 2)
        return {field: {"in": values}}, f"{field} in ({', '.join(map(literal, values))})"
    value = rng.choice(VALUES[field])
    return {field: {operator: value}}, f"{field} {SIGNS[operator]} {literal(value)}"


def test_pages_of_any_filter_and_order_are_what_plain_sql_gives(db):
    rng = random.Random(7)
    for _ in range(60):
        where, sql = random_filter(rng)
        order = [rng.choice(["", "-"]) + field for field in rng.sample([*VALUES, "id"], rng.randint(1, 3))]
        terms = [f"{term[1:]} desc nulls first" if term[0] == "-" else f"{term} nulls last" for term in order]
        expected = db.sql(f"select id from items where {sql} order by {', '.join(terms)}, id")
        records = db.pages("item", where=where, orderBy=order, first=rng.randint(2, 9))
        assert [[str(record["id"])] for record in records] == expected, (where, order)


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("a%", ["a", "a%", "a_b", "ab"]),
        ("A_", ["Ab"]),
        ("a\\%", ["a%"]),
        ("_\\__", ["a_b"]),
        ("_", ["a", "é"]),
        ("%'%", ["o'k"]),
        ("[a]*", []),
        ("a\\", []),
    ],
)
def test_like_minds_case_and_escapes(db, pattern, words):
    assert (
        sorted({item["word"] for item in db.data("list", "item", where={"word": {"like": pattern}})}) == words
    )


def test_an_integer_that_no_row_can_hold_is_a_fair_question(db):
    ranked = db.ids("item", where={"rank": {"isNull": False}})
    assert db.ids("item", where={"rank": {"lt": 10**30}}) == ranked
    assert db.ids("item", where={"rank": {"gt": -(2**40)}}) == ranked
    assert db.ids("item", where={"not": {"rank": {"eq": 10**30}}}) == ranked
    assert db.ids("item", where={"id": {"in": [3, 10**30]}}) == [3]
    assert db.error("get", "item", id=10**30)["code"] == "not-found"


def test_empty_and_long_lists_of_values(db):
    assert db.ids("item", where={"id": {"in": []}}) == []
    assert db.ids("item", where={"or": []}) == []
    assert db.ids("item", where={"id": {"in": list(range(39, 10_000))}}) == [39, 40]
    assert db.ids("item", where={"or": [{"id": number} for number in range(39, 530)]}) == [39, 40]


def test_a_page_of_no_rows_says_whether_there_are_any(db):
    answer = db.call("list", "item", first=0)
    assert (answer["data"], answer["pageInfo"]) == ([], {"hasNextPage": True, "endCursor": None})


def test_a_view_without_a_key_pages_through_its_equal_rows(db):
    expected = db.sql("select word, rank from words order by rank desc nulls first, word nulls last")
    records = db.pages("word", orderBy=["-rank"], first=3)
    assert [["" if value is None else str(value) for value in each.values()] for each in records] == expected


@pytest.mark.parametrize("order", [["albumId", "number"], ["-albumId", "-number"], ["-albumId", "number"]])
def test_pages_follow_a_composite_key(db, order):
    terms = ", ".join(
        f"{index} desc" if term[0] == "-" else str(index) for index, term in enumerate(order, 1)
    )
    expected = db.sql(f"select album_id, number from tracks order by {terms}")
    records = db.pages("song", orderBy=order, first=67)
    assert [[str(value) for value in record.values()] for record in records] == expected


def forged(db, entity, position, **arguments):
    real = db.call("list", entity, first=1, **arguments)["pageInfo"]["endCursor"]
    fingerprint = json.loads(base64.urlsafe_b64decode(real + "=="))[0]
    after = base64.urlsafe_b64encode(json.dumps([fingerprint, *position]).encode()).decode()
    error = db.error("list", entity, after=after, **arguments)
    return error["code"], error["details"][0]["loc"]


@pytest.mark.parametrize("position", [[], ["1", "2"], [[1]], [{"blob": "!"}], [True], [10**30], [1.5]])
def test_a_forged_cursor_is_refused(db, position):
    assert forged(db, "item", position) == ("invalid-parameters", ["after"])
    assert forged(db, "word", position) == ("invalid-parameters", ["after"])


def test_a_cursor_that_postgres_cannot_read_is_refused(on_postgres):
    assert forged(on_postgres, "item", ["soon", "1"], orderBy=["due"]) == ("invalid-parameters", ["after"])


def test_only_the_selected_columns_are_read(db):
    query = "{ dbRisky(id: 1) { data { %s } success } }"
    assert db.server.field(query % "id") == {"data": {"id": 1}, "success": True}
    assert db.server.field(query % "id overflow") == {"data": None, "success": False}


def test_nested_relations_are_what_plain_sql_gives(db):
    artists = {number: {} for number in range(1, 51)}
    for artist, album, track in db.sql(
        """select artist_id, id, number from albums left join tracks on album_id = id
           where artist_id <= 50 order by id, number"""
    ):
        artists[int(artist)].setdefault(int(album), []).extend([{"number": int(track)}] if track else [])
    assert db.server.field(DISCOGRAPHY)["data"] == [
        {"id": artist, "albums": [{"id": album, "tracks": tracks} for album, tracks in albums.items()]}
        for artist, albums in artists.items()
    ]


def test_each_level_of_relations_takes_one_statement(on_postgres):
    [[before]] = on_postgres.sql("select nextval('statements')")
    assert on_postgres.server.field(DISCOGRAPHY)["errors"] == []
    assert on_postgres.sql("select last_value from statements") == [[str(int(before) + 3)]]


def test_where_order_and_first_hold_for_each_parent(db):
    albums = db.server.field(
        """{ dbAlbumList(first: 20) { data { id
            long: tracks(where: {number: {gt: 100}}, orderBy: ["-seconds"], first: 2) { number }
            none: tracks(first: 0) { number } } } }"""
    )["data"]
    assert len(albums) == 20
    for album in albums:
        expected = db.sql(
            f"""select number from tracks where album_id = {album["id"]} and number > 100
                order by seconds desc nulls first, number limit 2"""
        )
        assert ([[str(track["number"])] for track in album["long"]], album["none"]) == (expected, [])


def test_relations_join_on_several_fields_in_both_directions(db):
    plays = db.server.field("{ dbPlayList { data { track { number plays { id } } } } }")["data"]
    first = {"number": 1, "plays": [{"id": 1}, {"id": 3}]}
    assert [play["track"] for play in plays] == [
        first,
        {"number": 111, "plays": [{"id": 2}]},
        first,
        None,
        None,
    ]


def test_a_write_can_select_relations(db):
    query = "mutation { dbPlayUpdate(id: 2, data: {number: 111}) { data { track { seconds } } } }"
    assert db.server.field(query)["data"] == {"track": {"seconds": 3}}
