"""The public names of the library, and whether one version offers all that another did."""

import importlib
import inspect
import pkgutil
import typing

import turnkeep
import turnkeep.integrations
from tests.compatibility.reading import MESSAGE_MEMBERS

# These are documented by name, though a signature may have them only as `**options`.
LOOP_OPTIONS = (
    *("max_rounds", "safe_to_repeat", "needs_approval", "parallel"),
    *("context_window", "summarize", "on_event"),
)
_PROTOCOLS = (
    *("__len__", "__bool__", "__eq__", "__hash__", "__add__", "__str__"),
    *("__enter__", "__exit__", "__aenter__", "__aexit__", "__await__"),
)
_POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_BY_KEYWORD = ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")


def offered():
    """A description of each name, by its whole dotted path."""
    found = {"turnkeep.open": _function(turnkeep.open), "turnkeep.__version__": {"kind": "value"}}
    integrations = pkgutil.iter_modules(turnkeep.integrations.__path__)
    paths = [f"turnkeep.integrations.{one.name}" for one in integrations if not one.name.startswith("_")]
    for module in map(importlib.import_module, ["turnkeep", *paths]):
        for name in module.__all__:
            found |= _described(f"{module.__name__}.{name}", getattr(module, name))
    for name in ("turnkeep.run", "turnkeep.run_async"):
        found[name]["options"] = list(LOOP_OPTIONS)
    return dict(sorted(found.items()))


def _described(path, value):
    if union := typing.get_args(value):
        return {path: {"kind": "union", "includes": [getattr(one, "__name__", str(one)) for one in union]}}
    if not inspect.isclass(value):
        return {path: _function(value) if callable(value) else {"kind": "value"}}
    bases = [
        base.__name__
        for base in value.__mro__[1:-1]
        if base.__module__ == "builtins" or getattr(turnkeep, base.__name__, None) is base
    ]
    found = {path: {"kind": "class", "includes": bases}}
    # Messages and parts are made by the library, and errors and requests as their built-in bases are.
    if not bases and value.__name__ not in MESSAGE_MEMBERS:
        found[path]["parameters"] = _parameters(value)
    return found | {f"{path}.{name}": _member(value, name) for name in _members(value)}


def _members(kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("turnkeep")]
    names = {name for base in own for name in [*vars(base), *inspect.get_annotations(base)]}
    protocols = {name for name in names & {*_PROTOCOLS} if getattr(kind, name) is not None}
    if kind.__name__ in MESSAGE_MEMBERS:
        names &= {*MESSAGE_MEMBERS[kind.__name__].split()}
    return protocols | {name for name in names if not name.startswith("_")}


def _member(kind, name):
    if name in _PROTOCOLS:
        return {"kind": "protocol"}
    if not inspect.isroutine(member := getattr(kind, name, None)):
        return {"kind": "value"}
    return _function(member, bound=inspect.isfunction(inspect.getattr_static(kind, name)))


def _function(function, bound=False):
    kind = "async function" if inspect.iscoroutinefunction(function) else "function"
    return {"kind": kind, "parameters": _parameters(function, bound)}


def _parameters(function, bound=False):
    found = []
    for position, one in enumerate(list(inspect.signature(function).parameters.values())[bound:]):
        if one.name.startswith("_"):
            continue
        variadic = one.kind.name.startswith("VAR")
        entry = {"kind": one.kind.name} if variadic else {"name": one.name, "kind": one.kind.name}
        if one.kind.name in _POSITIONAL:
            entry["position"] = position
        entry["required"] = one.default is one.empty and not variadic
        if one.default in (None, ()) or type(one.default) in (bool, int, float, str):
            entry["default"] = repr(one.default)
        found.append(entry)
    return found


def breaks(then, now):
    """Each way in which a program that was written for `then` could fail with `now`."""
    for path, old in then.items():
        if (new := now.get(path)) is None:
            yield f"{path} is gone"
        elif new["kind"] != old["kind"]:
            yield f"{path} has changed from {old['kind']} to {new['kind']}"
        else:
            gone = set(old.get("includes", ())) - set(new.get("includes", ()))
            yield from (f"{path} has lost {name}" for name in sorted(gone))
            if "parameters" in old:
                yield from (
                    f"{path}: {one}" for one in _changes(old["parameters"], new.get("parameters", []))
                )


def _changes(then, now):
    matched = []
    for old in then:
        name = old.get("name", old["kind"])
        if (new := next((one for one in now if _stands_for(old, one)), None)) is None:
            yield f"{name} cannot be passed as before"
            continue
        matched.append(new)
        if new["required"] and not old["required"]:
            yield f"{name} is now required"
        elif "default" in old and new.get("default") != old["default"]:
            yield f"{name} no longer defaults to {old['default']}"
    yield from (f"{new['name']} is new and required" for new in now if new["required"] and new not in matched)


def _stands_for(old, new):
    if old["kind"] == "POSITIONAL_ONLY":
        # If it took a keyword too, it would catch one that used to go to `**`, as `model=` does in `run`.
        return (new["kind"], new.get("position")) == (old["kind"], old["position"])
    if old["kind"] == "KEYWORD_ONLY":
        return new["kind"] in _BY_KEYWORD and new["name"] == old["name"]
    return all(new.get(key) == old.get(key) for key in ("kind", "name", "position"))
