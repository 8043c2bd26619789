"""A PostgreSQL store as plain SQL that psycopg can run in any schema."""

import re
import subprocess

from tests import postgres


def dump(url):
    options = ["--inserts", "--no-owner", "--no-privileges", "--encoding=UTF8"]
    program = postgres.find_binaries() / "pg_dump"
    text = subprocess.run([program, *options, url], check=True, capture_output=True).stdout.decode()
    assert "public." not in text.replace("public.turnkeep_", ""), (
        "the data must not look like a schema's name"
    )
    # Comments name the server's build, a backslash starts a command of psql, and the settings vary with both.
    noise = r"^(--.*|\\(un)?restrict .*|SET .*|SELECT pg_catalog\.set_config\('search_path'.*)\n"
    text = re.sub(noise, "", text.replace("public.turnkeep_", "turnkeep_"), flags=re.MULTILINE)
    return "SET standard_conforming_strings = on;\n" + re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"
