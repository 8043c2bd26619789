"""The commands with their arguments and flags, as the help gives them, and whether a version keeps them."""

import re

from tests.compatibility.command import attempt, command


def offered():
    names = [entry.split()[0] for entry in _entries(command("--help"), "Commands")]
    return {"turnkeep": _described(), **{f"turnkeep {name}": _described(name) for name in names}}


def _entries(text, heading):
    section = re.search(rf"^{heading}:\n((?: .*\n?)+)", text, re.MULTILINE)
    return re.split(r"\n(?=  \S)", section[1]) if section else []


def _described(*name):
    text = command(*name, "--help")
    usage = text.partition("\n\n")[0].partition("[OPTIONS]")[2]
    arguments = [
        {"name": word.strip("{}[]."), "required": not word.startswith("["), "many": word.endswith("...")}
        for word in usage.split()
    ]
    flags = {}
    for entry in _entries(text, "Options"):
        spelling, _, about = entry.strip().replace("\n", "  ").partition("  ")
        words, about = spelling.replace(",", "").split(), " ".join(about.split())
        spellings = [word for word in words if word.startswith("-")]
        flag = {"means": max(spellings, key=len), "takes_value": not words[-1].startswith("-")}
        flag["required"] = "required]" in about
        if default := re.search(r"\[default: ([^];]*)", about):
            flag["default"] = default[1]
        flags |= dict.fromkeys(spellings, flag)
    # A command that has no use for a store takes the flag all the same, and leaves it out of its help.
    if "--store" not in flags and attempt(*name, "--store", "memory:", "--help")[0] == 0:
        flags["--store"] = {"means": "--store", "takes_value": True, "required": False}
    return {"arguments": arguments, "flags": flags}


def breaks(then, now):
    """Each way in which a script that was written for `then` could fail with `now`."""
    for name, old in then.items():
        if (new := now.get(name)) is None:
            yield f"{name} is gone"
        else:
            changes = [*_arguments(old["arguments"], new["arguments"]), *_flags(old["flags"], new["flags"])]
            yield from (f"{name}: {change}" for change in changes)


def _arguments(then, now):
    yield from (f"{old['name']} is gone" for old in then[len(now) :])
    yield from (f"{new['name']} is new and required" for new in now[len(then) :] if new["required"])
    for old, new in zip(then, now, strict=False):
        if new["required"] > old["required"] or new["many"] < old["many"]:
            yield f"{old['name']} takes less than it did"


def _flags(then, now):
    for spelling, old in then.items():
        if (new := now.get(spelling)) is None:
            yield f"{spelling} is gone"
        elif new != now.get(old["means"]) or new["takes_value"] != old["takes_value"]:
            yield f"{spelling} has another meaning"
        elif new["required"] and not old["required"]:
            yield f"{spelling} is now required"
        elif "default" in old and new.get("default") != old["default"]:
            yield f"{spelling} no longer defaults to {old['default']}"
    kept = [now.get(spelling) for spelling in then]
    yield from (
        f"{one} is new and required" for one, new in now.items() if new["required"] and new not in kept
    )
