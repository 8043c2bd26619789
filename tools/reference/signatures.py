"""Signatures as the source spells them, with each private alias replaced by what it stands for."""

from collections.abc import Collection

import griffe

from tools.reference import names

_WIDTH = 88
_Kind = griffe.ParameterKind
_STARS = {_Kind.var_positional: "*", _Kind.var_keyword: "**"}
# A function of a `Plan`, as `run` is, gets the signature of that class from its decorator.
_TAKES_PLAN = "plan"


class Signatures:
    def __init__(self, public: Collection[names.Name]) -> None:
        self._public = {name.definition.path for name in public}
        self._modules = next(iter(public)).definition.modules_collection

    def of(self, name: str, definition: griffe.Object) -> str:
        if isinstance(definition, griffe.Function):
            return "\n\n".join(self._function(name, one) for one in definition.overloads or [definition])
        if isinstance(definition, griffe.Class):
            return self._class(name, definition)
        assert isinstance(definition, griffe.Attribute)
        if "property" in definition.labels:
            return f"{name}: {self.spelled(definition.annotation)}  # read-only"
        return self._value(name, definition.value)

    def parameters_of(self, function: griffe.Function) -> list[griffe.Parameter]:
        if _TAKES_PLAN in function.parameters:
            function = function.module["Plan"].final_target["__init__"]
        return [one for one in function.parameters if one.name != "self"]

    def spelled(self, expression: str | griffe.Expr | None) -> str:
        if not isinstance(expression, griffe.Expr):
            return _double_quoted(expression or "")
        return "".join(map(self._word, expression.iterate(flat=True)))

    def _word(self, word: str | griffe.Expr) -> str:
        if not isinstance(word, griffe.ExprName):
            return _double_quoted(str(word))
        if not word.canonical_path.startswith("turnkeep."):
            return word.name
        target = names.resolved(self._modules[word.canonical_path])
        if isinstance(target, griffe.Attribute) and target.path not in self._public:
            # A call makes a type variable, which keeps its name.
            return word.name if isinstance(target.value, griffe.ExprCall) else self.spelled(target.value)
        is_stored = target.name in self._modules["turnkeep.stored"].members
        return f"stored.{word.name}" if is_stored else word.name

    def _function(self, name: str, function: griffe.Function) -> str:
        start = "@staticmethod\n" * ("staticmethod" in function.labels) + "async " * (
            "async" in function.labels
        )
        listed = self._listed(function)
        if _TAKES_PLAN in function.parameters and name != "run":
            listed = ["session", "model", "tools=None", "/", "*", "format", "**options"]
        return _wrapped(f"{start}def {name}(", listed, f") -> {self.spelled(function.returns)}")

    def _listed(self, function: griffe.Function) -> list[str]:
        parameters, listed = self.parameters_of(function), []
        for before, one in zip([None, *parameters], parameters, strict=False):
            if before and before.kind is _Kind.positional_only and one.kind is not before.kind:
                listed.append("/")
            if one.kind is _Kind.keyword_only and not (before and before.kind is one.kind):
                listed.append("*")
            stars = _STARS.get(one.kind, "") if one.kind else ""
            default = "" if stars or one.default is None else f" = {self.spelled(one.default)}"
            listed.append(f"{stars}{one.name}: {self.spelled(one.annotation)}{default}")
        return listed + ["/"] * (bool(parameters) and parameters[-1].kind is _Kind.positional_only)

    def _class(self, name: str, kind: griffe.Class) -> str:
        if constructor := names.constructor_of(kind):
            return _wrapped(f"class {name}(", self._listed(constructor), ")")
        bases = [self.spelled(base) for base in kind.bases if self._is_named(base)]
        return f"class {name}({', '.join(bases)})" if bases else ""

    def _is_named(self, base: str | griffe.Expr) -> bool:
        path = base if isinstance(base, str) else base.canonical_path
        return path in self._public or not path.startswith(("turnkeep.", "msgspec."))

    def _value(self, name: str, value: str | griffe.Expr | None) -> str:
        spelled = self.spelled(value)
        if isinstance(value, griffe.ExprBinOp) and len(spelled) > _WIDTH:
            return f"{name} = (\n    " + spelled.replace(" | ", "\n    | ") + "\n)"
        for start, end in (("Literal[", "]"), ("{", "}")):
            if spelled.startswith(start):
                items = spelled[len(start) : -1].replace('", "', '"\n"').splitlines()
                return _wrapped(f"{name} = {start}", items, end)
        return f"{name} = {spelled}"


def _double_quoted(word: str) -> str:
    return f'"{word[1:-1]}"' if word.startswith("'") else word


def _wrapped(start: str, items: list[str], end: str) -> str:
    if len((line := start + ", ".join(items) + end).splitlines()[-1]) <= _WIDTH or not items:
        return line
    return "\n".join([start, *(f"    {item}," for item in items), end])
