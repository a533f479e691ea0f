"""What is compared with what, and the ratios to reach."""

from dataclasses import dataclass, field, replace

from calls import RENAMED, Bare, Graphile, Ours, Theirs, always, unseen
from load import Call
from records import CUSTOMERS, user
from servers import SERVERS

ours, theirs, graphile, bare = Ours(), Theirs(), Graphile(), Bare()
MOST_MEGABYTES = 120
MOST_SECONDS_TO_START = 1
HANDWRITTEN = ("apollo", "mercurius")
MESH = ("mesh0", "mesh1")
GRAPHILE = ("postgraphile4", "postgraphile5")


@dataclass(frozen=True)
class Entry:
    server: str
    call: Call
    warm_up: int = 1  # seconds, at least


@dataclass(frozen=True)
class Target:
    entry: str
    against: str
    ratio: float


@dataclass(frozen=True)
class Workload:
    """Its entries take turns in each round. An entry's name is its server's, or says how we are called."""

    title: str
    entries: dict[str, Entry]
    targets: list[Target] = field(default_factory=list[Target])
    connections: int = 32
    most_growth: int | None = None  # megabytes, from our first entry's warm-up to our last one's


def label(name: str) -> str:
    return SERVERS[name].title if name in SERVERS else f"Clearfault, {name}"


def each(call: Call, *servers: str) -> dict[str, Entry]:
    return {server: Entry(server, call) for server in servers}


def variants(calls: dict[str, Call]) -> dict[str, Entry]:
    return {name: Entry("clearfault", call) for name, call in calls.items()}


def versus(our: Call, their: Call, *servers: str) -> dict[str, Entry]:
    return each(our, "clearfault") | each(their, *servers)


def beat(ratios: dict[str, float], *entries: str) -> list[Target]:
    return [Target(entry, *pair) for entry in entries or ["clearfault"] for pair in ratios.items()]


def _failures() -> Workload:
    open_circuit = ours.failed_user("down", "unavailable", 503, '"code":"unavailable"')
    typed = {
        "typed 404": ours.failed_user("missing", "not-found", 404, '"status":404'),
        "typed 503": replace(
            open_circuit, at="data.crmGetUser.errors.0.code", expected=always("unavailable")
        ),
        "typed 503, breaker off": ours.failed_user("down-no-breaker", "unavailable", 503, '"status":503'),
    }
    invoked = {
        "invoke 404": ours.failed_invoke("missing", "No such user"),
        "invoke 503, breaker off": ours.failed_invoke("down-no-breaker", "503"),
    }
    return Workload(
        "The upstream fails (under nothing but 503s, the default breaker opens)",
        variants({"typed 200": ours.user("dev"), **typed, "invoke 200": ours.invoke("dev"), **invoked}),
        beat({"typed 200": 0.9}, *typed) + beat({"invoke 200": 0.9}, *invoked),
    )


def _postgres(title: str, our: Call, their: Call, limit: Call, ratio: float) -> Workload:
    entries = versus(our, their, *GRAPHILE) | each(limit, "bare")
    return Workload(f"PostgreSQL: {title}", entries, beat(dict.fromkeys(GRAPHILE, ratio)))


def _join(calls: str, relation: str) -> Workload:
    return Workload(
        f"A join: 100 orders from HTTP with their 10 buyers, in {calls}",
        versus(ours.sales(relation), theirs.sales(relation), *HANDWRITTEN, *MESH)
        | each(bare.sales(batched=relation == "batchedBuyer"), "bare"),
        beat(dict.fromkeys(HANDWRITTEN, 1.5)) + beat(dict.fromkeys(MESH, 4)),
    )


def _operations() -> Workload:
    """Each operation must have come twice before the rounds begin."""
    many = {"2,000 operations": Entry("clearfault", ours.screens(2000), warm_up=20)}
    many |= {server: Entry(server, theirs.screens(2000), warm_up=15) for server in HANDWRITTEN}
    return Workload(
        "2,000 distinct operations of 1 KB, against ten",
        variants({"10 operations": ours.screens(10)}) | many,
        beat({"10 operations": 0.9}, "2,000 operations"),
        most_growth=60,
    )


def _slow(call: Call) -> Call:
    return replace(call, expected=always(user(1)))


MAIN = {
    "call": Workload(
        "One call passed through",
        variants({"invoke": ours.invoke(), "typed": ours.user()})
        | each(theirs.user(), "strawberry", *HANDWRITTEN, *MESH)
        | each(bare.user(), "bare"),
        beat({"apollo": 1.15, "bare": 0.75, "mesh0": 6, "mesh1": 6, "strawberry": 40}, "invoke", "typed"),
    ),
    "failure": _failures(),
    "thrown": Workload(
        "A thrown error with full extensions, for a different name each time",
        versus(ours.thrown(), theirs.thrown(), "strawberry", *HANDWRITTEN) | each(bare.thrown(), "bare"),
        beat({"apollo": 2, "mercurius": 2}),
    ),
    "rows": Workload(
        "100 typed rows from HTTP",
        versus(ours.users(100), theirs.users(100), "strawberry", *HANDWRITTEN, *MESH)
        | each(bare.users(100), "bare"),
        beat({"mercurius": 1.5, "apollo": 5, "mesh0": 10, "mesh1": 10}),
    ),
    "pg-list": _postgres("list 100", ours.team(), graphile.team(), bare.team(), 3),
    "pg-get": _postgres("get by key", ours.customer(), graphile.customer(), bare.customer(), 1.1),
    "pg-insert": _postgres("insert", ours.insert(), graphile.insert(), bare.insert(), 1.1),
}

OTHER = {
    "access": Workload(
        "Credentials",
        variants(
            {
                "owner token": ours.user(),
                "scoped token": replace(ours.user(), caller="scoped"),
                "JWT": replace(ours.user(), caller="user"),
            }
        ),
        beat({"owner token": 0.9}, "scoped token", "JWT"),
    ),
    "apis": Workload(
        "One call through each API",
        variants({"GraphQL": ours.invoke(), "REST": ours.rest()}),
        beat({"GraphQL": 1}, "REST"),
    ),
    "graphql-driver": Workload(
        "One typed call to a GraphQL back end, against one to a REST back end",
        variants({"http driver": ours.user(), "graphql driver": ours.graph_user()}),
        beat({"http driver": 0.8}, "graphql driver"),
    ),
    "mcp": Workload(
        "One call as an MCP tool",
        variants({"GraphQL": ours.invoke(), "MCP": ours.mcp()}),
        beat({"GraphQL": 0.6}, "MCP"),
    ),
    "unseen": Workload(
        "A query never seen before",
        versus(unseen(ours.user()), unseen(theirs.user()), *HANDWRITTEN),
        beat({"mercurius": 0.35}),
    ),
    "operations": _operations(),
    "literals": Workload(
        "Inline literals instead of variables", versus(ours.literal(), theirs.literal(), *HANDWRITTEN)
    ),
    "aliases": Workload(
        "100 typed rows, every field under an alias",
        versus(ours.users(100, RENAMED), theirs.users(100, RENAMED), "mercurius"),
    ),
    "relations": Workload(
        "PostgreSQL: 100 rows with 3 related rows each",
        versus(ours.team(related=True), graphile.team(related=True), *GRAPHILE),
        beat(dict.fromkeys(GRAPHILE, 2.5)),
    ),
    "join": _join("10 calls", "buyer"),
    "join-batch": _join("one call", "batchedBuyer"),
    "sqlite": Workload(
        "SQLite", variants({"get by key": ours.customer("sqlite"), "list 100": ours.team("sqlite")})
    ),
    "sqlite-time": Workload(
        f"SQLite: a page of {CUSTOMERS:,} rows, ordered by an indexed column",
        variants({"an integer": ours.latest("rank"), "a time": ours.latest("seenAt")}),
        beat({"an integer": 0.9}, "a time"),
    ),
    "slow": Workload(
        "500 connections against a 100 ms upstream (at most 5,000 a second)",
        versus(_slow(ours.user("slow")), _slow(theirs.slow_user()), *HANDWRITTEN),
        connections=500,
    ),
    "rows-1000": Workload(
        "1,000 typed rows", versus(ours.users(1000), theirs.users(1000), "mercurius"), connections=4
    ),
    "rows-10000": Workload(
        "10,000 typed rows", versus(ours.users(10_000), theirs.users(10_000), "mercurius"), connections=2
    ),
    "1mb": Workload(
        "1 MB of untyped JSON",
        versus(ours.export(10_000), theirs.export(10_000), "mercurius"),
        connections=2,
    ),
    "10mb": Workload(
        "10 MB of untyped JSON",
        versus(ours.export(100_000), theirs.export(100_000), "mercurius"),
        connections=2,
    ),
}

WORKLOADS = MAIN | OTHER
