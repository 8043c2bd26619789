"""OpenCode keeps its sessions in a database of its own, so they are reached through its commands."""

from turnkeep._transcripts.common.home import Ask, Commands
from turnkeep._wire.fields import Json, parsed_or

_QUERY = ("opencode", "db", "--format", "json")
# `opencode session list` shows neither other projects' sessions nor subagents'.
_SESSIONS = "select id, parent_id as parent, directory, time_updated as changed from session"
_LAST_MODEL = "select model from session where model is not null order by time_updated desc limit 1"


def _with_users_model(export: Json, ask: Ask) -> Json:
    """OpenCode goes on with the model that a session names, and fails if it has none of that name."""
    provider, _, name = str(ask("opencode", "debug", "config").get("model", "")).partition("/")
    models = [{"providerID": provider, "id": name}] if name else []
    for model in models or [parsed_or(row["model"], None) for row in ask(*_QUERY, _LAST_MODEL)]:
        export["info"]["model"] = model
        prompts = [one["info"] for one in export["messages"] if one["info"]["role"] == "user"]
        for prompt in prompts[-1:]:
            prompt["model"] = {"providerID": model["providerID"], "modelID": model["id"]}
    return export


HOME = Commands(
    ("opencode", "--session"),
    (*_QUERY, _SESSIONS),
    ("opencode", "export"),
    ("opencode", "import"),
    _with_users_model,
)
