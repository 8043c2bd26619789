"""PostgreSQL's tables, and the schema that they go in."""

import re
import warnings
from collections.abc import Sequence

import psycopg

from turnkeep._errors import StoreUnavailable
from turnkeep._stores.sql.database import Database, Run

_MIGRATION_LOCK = int.from_bytes(b"turnkeep")
# An empty table. It tells that a store was made where it is on purpose, and is not for lending.
_OWN_SCHEMA = "turnkeep_own_schema"
_FOUND = f"""SELECT n.nspname::text,
        EXISTS (SELECT FROM pg_class m WHERE m.relnamespace = n.oid AND m.relname = '{_OWN_SCHEMA}')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname = 'turnkeep_migrations' AND n.nspname = ANY (current_schemas(false))
    ORDER BY array_position(current_schemas(false), n.nspname) LIMIT 1"""
_FIRST_NAME = re.compile(r'"((?:[^"]|"")*)"|([^,\s]+)')
_LONGEST_NAME = 63

MIGRATIONS: dict[str, Sequence[str]] = {
    "0001_sessions_and_messages": (
        """CREATE TABLE turnkeep_sessions (
            key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id text COLLATE "C" NOT NULL UNIQUE,
            owner text, title text, updated bigint NOT NULL, version bigint NOT NULL,
            last_number bigint NOT NULL, records bigint NOT NULL, length bigint NOT NULL,
            indexed bigint NOT NULL DEFAULT 0, rebuilt bigint NOT NULL DEFAULT 0)""",
        "CREATE INDEX turnkeep_sessions_newest ON turnkeep_sessions (updated, id)",
        "CREATE INDEX turnkeep_sessions_owned ON turnkeep_sessions (owner, updated, id) "
        "WHERE owner IS NOT NULL",
        """CREATE TABLE turnkeep_headers (
            session bigint PRIMARY KEY, version bigint NOT NULL, data text NOT NULL)""",
        """CREATE TABLE turnkeep_messages (
            key bigint GENERATED ALWAYS AS IDENTITY, session bigint NOT NULL, version bigint NOT NULL,
            number bigint NOT NULL, current boolean NOT NULL, id text NOT NULL, role text NOT NULL,
            data json NOT NULL, exact text, PRIMARY KEY (session, number))""",
        "CREATE INDEX turnkeep_messages_changed ON turnkeep_messages (session, version)",
        """CREATE TABLE turnkeep_chunks (
            session bigint NOT NULL, version bigint NOT NULL, number bigint NOT NULL, data text NOT NULL,
            PRIMARY KEY (session, version, number))""",
        "CREATE TABLE turnkeep_damaged (session bigint NOT NULL, what text NOT NULL, data bytea NOT NULL)",
        # ANALYZE would keep samples of the content, where they outlive a redaction.
        "ALTER TABLE turnkeep_sessions ALTER title SET STATISTICS 0",
        "ALTER TABLE turnkeep_messages ALTER data SET STATISTICS 0, ALTER exact SET STATISTICS 0",
        "ALTER TABLE turnkeep_headers ALTER data SET STATISTICS 0",
        "ALTER TABLE turnkeep_chunks ALTER data SET STATISTICS 0",
        "ALTER TABLE turnkeep_damaged ALTER data SET STATISTICS 0",
        # One round trip for the usual commit, with plans that the server keeps.
        """CREATE FUNCTION turnkeep_commit_one(
            bigint, bigint, bigint, boolean, text, text, json, text, bigint, bigint, bigint, bigint, boolean
        ) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
            IF NOT $13 THEN PERFORM set_config('synchronous_commit', 'off', true); END IF;
            UPDATE turnkeep_sessions SET version = version + 1, updated = $9, last_number = $10,
                records = $11, length = $12 WHERE key = $1 AND version = $2;
            IF NOT FOUND THEN RETURN false; END IF;
            INSERT INTO turnkeep_messages (session, version, number, current, id, role, data, exact)
                VALUES ($1, $2 + 1, $3, $4, $5, $6, $7, $8) ON CONFLICT (session, number) DO UPDATE
                SET version = $2 + 1, current = $4, data = $7, exact = $8;
            RETURN true;
        END $$""",
    ),
    "0002_search": (
        "CREATE UNIQUE INDEX turnkeep_messages_key ON turnkeep_messages (key)",
        "CREATE TABLE turnkeep_words (message bigint PRIMARY KEY, words tsvector NOT NULL)",
        "CREATE INDEX turnkeep_words_found ON turnkeep_words USING gin (words)",
        "ALTER TABLE turnkeep_words ALTER words SET STATISTICS 0",
    ),
    "0003_format_version_2": (
        "ALTER TABLE turnkeep_sessions ADD parent text, ADD searched bigint NOT NULL DEFAULT 0",
        "CREATE INDEX turnkeep_sessions_children ON turnkeep_sessions (parent, updated, id) "
        "WHERE parent IS NOT NULL",
        """CREATE TABLE turnkeep_attachments (
            session bigint NOT NULL REFERENCES turnkeep_sessions ON DELETE CASCADE, digest text NOT NULL,
            data bytea NOT NULL, PRIMARY KEY (session, digest))""",
        """CREATE TABLE turnkeep_keys (
            session bigint NOT NULL REFERENCES turnkeep_sessions ON DELETE CASCADE, hash bigint NOT NULL,
            number bigint NOT NULL, PRIMARY KEY (session, hash, number))""",
        """CREATE TABLE turnkeep_spending (
            session bigint NOT NULL REFERENCES turnkeep_sessions ON DELETE CASCADE, number bigint NOT NULL,
            data text NOT NULL, PRIMARY KEY (session, number))""",
        "ALTER TABLE turnkeep_attachments ALTER data SET STATISTICS 0, ALTER digest SET STATISTICS 0",
        "ALTER TABLE turnkeep_keys ALTER hash SET STATISTICS 0",
        # It adds a limit on the wait, and the spending. Version 0.1 still calls the function inside.
        # `lock_timeout` begins anew for each writer ahead, so alone it lets one commit whose caller gave up.
        """CREATE FUNCTION turnkeep_commit_message(
            bigint, bigint, bigint, boolean, text, text, json, text, bigint, bigint, bigint, bigint, boolean,
            text, text
        ) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
            PERFORM set_config('lock_timeout', $14, true);
            IF NOT turnkeep_commit_one($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) THEN
                RETURN false;
            END IF;
            IF clock_timestamp() > statement_timestamp() + $14::interval THEN
                RAISE lock_not_available USING MESSAGE = 'the session stayed locked for too long';
            END IF;
            IF $15 IS NOT NULL THEN
                INSERT INTO turnkeep_spending VALUES ($1, $3, $15)
                    ON CONFLICT (session, number) DO UPDATE SET data = $15;
            END IF;
            RETURN true;
        END $$""",
    ),
    "0004_runs": (
        "ALTER TABLE turnkeep_sessions ADD run text, ADD held boolean NOT NULL DEFAULT false",
        "CREATE INDEX turnkeep_sessions_held ON turnkeep_sessions (id) WHERE held",
        """CREATE TABLE turnkeep_events (
            session bigint NOT NULL REFERENCES turnkeep_sessions ON DELETE CASCADE, number bigint NOT NULL,
            data text NOT NULL, PRIMARY KEY (session, number))""",
    ),
}


def is_ready(db: Database, run: Run) -> bool:
    """Warns if the tables are not in the first schema of the search path."""
    if (holder := _holder(run, first := _first_schema(run))) is None:
        return False
    if holder != first:
        warnings.warn(
            f"{db.name}: Turnkeep's tables are in the schema {holder!r}, not in {first!r}, which is first on "
            f"the search path. They stay in use, as version 0.1 made them. Put {holder!r} first to go on "
            f"with them, or leave it out to start a new store in {first!r}",
            stacklevel=1,
        )
    return not db.due_migrations(run)


def prepare(db: Database, run: Run) -> None:
    """Makes the tables or brings them up to date, in the caller's transaction."""
    run("SELECT pg_advisory_xact_lock(?)", [_MIGRATION_LOCK])
    holder = _holder(run, first := _first_schema(run))
    run("SELECT set_config('search_path', quote_ident(?), true)", [holder or first])
    try:
        if holder is None:
            run(f"CREATE TABLE IF NOT EXISTS {_OWN_SCHEMA} ()")
        db.migrate(run)
    except psycopg.errors.InvalidSchemaName:
        raise StoreUnavailable(
            f"{db.name}: the schema {first!r}, which is first on the search path, does not exist or is "
            "closed to this user; create it, or grant USAGE on it"
        ) from None
    except psycopg.errors.InsufficientPrivilege as error:
        work, user = ("made", "may create them") if holder is None else ("upgraded", "owns them")
        raise StoreUnavailable(
            f"{db.name}: Turnkeep's tables must be {work} ({error.diag.message_primary}); open the store "
            f"once as a user who {user}, and then grant this one the use of them all"
        ) from None


def _first_schema(run: Run) -> str:
    """PostgreSQL passes over one that is missing. A tenant's sessions would then go to another's store."""
    ((path, usable),) = run("SELECT current_setting('search_path'), current_schema()::text")
    quoted, bare = found.groups("") if (found := _FIRST_NAME.search(path)) else ("", "")
    name = (quoted.replace('""', '"').encode() or bare.encode().lower())[:_LONGEST_NAME]
    # The default path begins with the user's own schema, which few users have.
    return str(usable or path) if name in (b"", b"$user") else name.decode(errors="ignore")


def _holder(run: Run, first: str) -> str | None:
    """The schema with the tables to use. None if they are yet to be made."""
    return next((holder for holder, is_own in run(_FOUND) if holder == first or not is_own), None)
