"""PostgreSQL's tables, and the schema that they go in."""

import re
import warnings
from collections.abc import Sequence

import psycopg

from turnkeep._errors import StoreUnavailable
from turnkeep._stores.sql.database import Database, Run

_MIGRATION_LOCK = int.from_bytes(b"turnkeep")
# An empty table. It marks a store that is used only when its schema is first on the search path.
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
    ),
    "0004_runs": (
        "ALTER TABLE turnkeep_sessions ADD run text, ADD held boolean NOT NULL DEFAULT false",
        "CREATE INDEX turnkeep_sessions_held ON turnkeep_sessions (id) WHERE held",
        """CREATE TABLE turnkeep_events (
            session bigint NOT NULL REFERENCES turnkeep_sessions ON DELETE CASCADE, number bigint NOT NULL,
            data text NOT NULL, PRIMARY KEY (session, number))""",
        # One round trip for a commit of at most one message. Version 0.1 still calls the older function.
        # `lock_timeout` begins anew for each writer ahead, so alone it lets one commit whose caller gave up.
        """CREATE FUNCTION turnkeep_commit(
            of_key bigint, since bigint, put_number bigint, put_current boolean, put_id text, put_role text,
            put_data json, put_exact text, new_updated bigint, new_last bigint, new_records bigint,
            new_length bigint, flushes boolean, patience text, spent text, settles boolean, new_run text,
            new_held boolean, new_events json
        ) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
            PERFORM set_config('lock_timeout', patience, true);
            IF NOT flushes THEN PERFORM set_config('synchronous_commit', 'off', true); END IF;
            UPDATE turnkeep_sessions SET version = since + 1, updated = new_updated, last_number = new_last,
                records = new_records, length = new_length, run = coalesce(new_run, run),
                held = coalesce(new_held, held) WHERE key = of_key AND version = since;
            IF NOT FOUND THEN RETURN false; END IF;
            IF clock_timestamp() > statement_timestamp() + patience::interval THEN
                RAISE lock_not_available USING MESSAGE = 'the session stayed locked for too long';
            END IF;
            IF put_number IS NOT NULL THEN
                INSERT INTO turnkeep_messages (session, version, number, current, id, role, data, exact)
                    VALUES (of_key, since + 1, put_number, put_current, put_id, put_role, put_data, put_exact)
                    ON CONFLICT (session, number) DO UPDATE SET version = since + 1, current = put_current,
                    id = put_id, role = put_role, data = put_data, exact = put_exact;
            END IF;
            IF settles THEN
                DELETE FROM turnkeep_chunks WHERE session = of_key AND number = put_number;
            END IF;
            IF spent IS NOT NULL THEN
                INSERT INTO turnkeep_spending VALUES (of_key, put_number, spent)
                    ON CONFLICT (session, number) DO UPDATE SET data = spent;
            END IF;
            IF new_events IS NOT NULL THEN
                INSERT INTO turnkeep_events SELECT of_key, key::bigint, value FROM json_each_text(new_events)
                    ON CONFLICT (session, number) DO UPDATE SET data = excluded.data;
            END IF;
            RETURN true;
        END $$""",
        # For each session and version: the chunks since, if no record and no header has changed. If each new
        # version has a chunk, nothing else has happened. Otherwise it gives the run too. The planner would
        # compile it at each call, and would keep a plan that it made while there were no chunks.
        """CREATE FUNCTION turnkeep_appended(json) RETURNS TABLE (
            of_key bigint, since bigint, latest bigint, of_number bigint, chunk text, state text
        ) LANGUAGE plpgsql STABLE SET jit = off SET enable_seqscan = off AS $$ BEGIN RETURN QUERY
            SELECT seen.key, seen.version, s.version, c.number, c.data,
                CASE WHEN coalesce(c.count, 0) < s.version - seen.version THEN coalesce(s.run, '') END
            FROM (SELECT (one->>0)::bigint, (one->>1)::bigint FROM json_array_elements($1) one OFFSET 0)
                AS seen (key, version)
            CROSS JOIN LATERAL (
                SELECT version, run FROM turnkeep_sessions
                WHERE key = seen.key AND seen.version BETWEEN rebuilt AND version LIMIT 1
            ) s LEFT JOIN LATERAL (
                SELECT version, number, data, count(*) OVER () FROM turnkeep_chunks
                WHERE session = seen.key AND version > seen.version
            ) c ON true
            WHERE CASE WHEN coalesce(c.count, 0) = s.version - seen.version THEN true
                ELSE seen.version >= greatest(
                    (SELECT max(version) FROM turnkeep_messages WHERE session = seen.key),
                    (SELECT version FROM turnkeep_headers WHERE session = seen.key)
                ) END
            ORDER BY c.version;
        END $$""",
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
