"""Which PostgreSQL schema a store lives in, and what its user must be allowed."""

import secrets
from urllib.parse import quote

import pytest

import turnkeep
from tests import internals, postgres
from tests.compatibility.frozen import RELEASE
from tests.stores import raw
from tests.stores.support import fill, in_processes, sql
from turnkeep import StoreUnavailable

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PDF = b"%PDF-1.4\n" + b"forty pages " * 3000


@pytest.fixture
def schemas(cluster):
    """The names of two empty schemas."""
    names = [f"{name}_{secrets.token_hex(4)}" for name in ("first", "second")]
    for name in names:
        sql(cluster.url(), f"CREATE SCHEMA {name}")
    return names


def on_path(cluster, *schemas, user="turnkeep"):
    return f"{cluster.url(user=user)}&options={quote('-csearch_path=' + ','.join(schemas))}"


def ids_in(cluster, schema):
    return [name for (name,) in sql(cluster.url(), f"SELECT id FROM {schema}.turnkeep_sessions ORDER BY id")]


def tables_in(cluster, schema):
    return sql(cluster.url(), "SELECT tablename FROM pg_tables WHERE schemaname = ?", schema)


def use_every_table(url):
    with turnkeep.open(url, sync=False) as store:
        session = fill(store.session("used"))
        session.replace([{"role": "user", "content": f"Turn {count}"} for count in range(33)])
        session.add_user_message(["Read it.", PDF], message_id="request-1")
        assert len(store.search("washers", limit=1)) == 1 and session.redact("forty") == 3001
        assert internals.verify(store, "used", False) == []
        store.delete("used")
    assert raw.leftovers(url) == []


def test_a_new_store_goes_in_the_first_schema_and_borrows_nothing(cluster, schemas):
    first, second = schemas
    with turnkeep.open(on_path(cluster, second)) as store:
        fill(store.session("theirs"))

    def start(index, barrier):
        with turnkeep.open(on_path(cluster, first, second)) as store:
            store.session("ours").add_user_message("Hi")
            return [info.id for info in store.sessions()], store.search("forty")

    assert in_processes(3, start) == [(["ours"], [])] * 3
    assert (ids_in(cluster, first), ids_in(cluster, second)) == (["ours"], ["theirs"])


def test_a_first_schema_that_is_missing_is_not_passed_over(cluster, schemas):
    turnkeep.open(on_path(cluster, schemas[1])).close()
    for path in (["absent"], ["absent", schemas[0]], ["absent", schemas[1]]):
        with pytest.raises(StoreUnavailable, match=r"'absent'.*does not exist"):
            turnkeep.open(on_path(cluster, *path))
    assert tables_in(cluster, schemas[0]) == []


def test_a_schema_is_named_as_postgresql_names_it(cluster, schemas):
    odd = f'"{schemas[0].upper()},""x"'
    sql(cluster.url(), f"CREATE SCHEMA {odd}")
    for name, path in enumerate([[odd, schemas[1]], [schemas[1].upper()], ['"$user"', schemas[1]]]):
        with turnkeep.open(on_path(cluster, *path)) as store:
            store.session(str(name))
    assert (ids_in(cluster, odd), ids_in(cluster, schemas[1])) == (["0"], ["1", "2"])


def test_the_releases_tables_further_down_stay_in_use_with_a_warning(cluster, schemas):
    first, second = schemas
    RELEASE.restore("postgres", on_path(cluster, second))
    for ahead in (first, first, "absent"):
        with pytest.warns(UserWarning, match=f"in the schema '{second}', not in '{ahead}'"):
            store = turnkeep.open(on_path(cluster, ahead, second))
        with store:
            store.session("calls", create=False).add_user_message(["Read it.", PDF])
    assert tables_in(cluster, first) == []
    with turnkeep.open(on_path(cluster, second, first)) as store:
        assert store.session("calls").messages[-1].text == "Read it."
    with turnkeep.open(on_path(cluster, first)) as store:
        assert store.sessions() == []


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg", "postgresql+psycopg2"])
def test_other_programs_spellings_of_the_url_are_taken(postgres_url, scheme):
    with turnkeep.open(f"{scheme}://{postgres_url.partition('://')[2]}") as store:
        store.session("s")
    assert sql(postgres_url, "SELECT id FROM turnkeep_sessions") == [("s",)]


def test_a_limited_role_needs_only_the_rows_and_is_told_who_must_upgrade(cluster, schemas):
    schema, role = schemas[0], f"worker_{schemas[0]}"
    owner, limited = on_path(cluster, schema), on_path(cluster, schema, user=role)
    grant = f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {role}"
    sql(owner, f"CREATE ROLE {role} LOGIN")
    with pytest.raises(StoreUnavailable, match="grant USAGE"):
        turnkeep.open(limited)
    sql(owner, f"GRANT USAGE ON SCHEMA {schema} TO {role}")
    with pytest.raises(StoreUnavailable, match=r"must be made.*permission denied"):
        turnkeep.open(limited)
    RELEASE.restore("postgres", owner)
    sql(owner, grant)
    with pytest.raises(StoreUnavailable, match=r"must be upgraded.*who owns them"):
        turnkeep.open(limited)
    turnkeep.open(owner).close()
    with turnkeep.open(limited) as store, pytest.raises(StoreUnavailable, match="privileges"):
        store.session("calls").add_user_message("The new tables are not granted yet.")
    sql(owner, grant)
    use_every_table(limited)


def test_behind_a_pooler_the_role_chooses_the_schema(cluster, schemas):
    if postgres.find_pgbouncer() is None:
        pytest.skip("A TRANSACTION POOLER IS NOT TESTED: install pgbouncer")
    for name in schemas:
        sql(cluster.url(), f"CREATE ROLE {name}_user LOGIN")
        sql(cluster.url(), f"ALTER SCHEMA {name} OWNER TO {name}_user")
        sql(cluster.url(), f"ALTER ROLE {name}_user SET search_path = {name}")
    with cluster.pooled("postgres", *(f"{name}_user" for name in schemas)) as url:
        with pytest.raises(StoreUnavailable, match="unsupported startup parameter"):
            turnkeep.open(f"{url}&options=-csearch_path%3D{schemas[0]}")
        for name in schemas:
            use_every_table(own := cluster.url(port=6432, user=f"{name}_user"))
            with turnkeep.open(own) as store:
                store.session(name)
    assert [ids_in(cluster, name) for name in schemas] == [[name] for name in schemas]
