"""The changes to an OpenAPI document that would break its clients. docs/compatibility.md lists them."""

from math import inf

_SCOPES = (None, "read", "write", "admin")
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_PARTS = ("items", "additionalProperties", "propertyNames")
_PROSE = ("description", "summary", "title", "example", "examples", "deprecated")
_UNDERSTOOD = {
    *("name", "type", "enum", "default", "required", "properties", "pattern", "format"),
    *(*_LOWER_BOUNDS, *_UPPER_BOUNDS, *_PARTS, *_PROSE),
}


def without_prose(node, is_names=False):
    """What is left decides compatibility."""
    if isinstance(node, list):
        return [without_prose(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: part if key == "default" and not is_names else without_prose(part, key == "properties" and not is_names)
        for key, part in node.items()
        if is_names or key not in _PROSE
    }


def breaking_changes(old, new):
    return sorted(set(_Comparison(without_prose(old), without_prose(new)).changes()))


class _Comparison:
    def __init__(self, old, new):
        self.old, self.new = old, new
        self._compared = {}

    def changes(self):
        for name, scheme in self.old["components"].get("securitySchemes", {}).items():
            if self.new["components"].get("securitySchemes", {}).get(name) != scheme:
                yield f"the security scheme {name} changed"
        for path, operations in self.old["paths"].items():
            for method, old in operations.items():
                new = self.new["paths"].get(path, {}).get(method)
                for change in self._operation(old, new) if new else ["is gone"]:
                    yield f"{method.upper()} {path} {change}"

    def _operation(self, old, new):
        # The SDKs' functions and modules are named after these.
        yield from (f"changed its {key}" for key in ("operationId", "tags") if old.get(key) != new.get(key))
        if _SCOPES.index(new.get("x-scope")) > _SCOPES.index(old.get("x-scope")):
            yield "needs a higher scope"
        yield from self._parameters(old.get("parameters", ()), new.get("parameters", ()))
        old_body, new_body = old.get("requestBody", {}), new.get("requestBody", {})
        if new_body.get("required") and not old_body.get("required"):
            yield "requires a body"
        yield from self._named("body", old_body.get("content", {}), new_body.get("content", {}), is_input=True)
        for status, reply in old["responses"].items():
            if status in new["responses"]:
                for part in ("content", "headers"):
                    now = new["responses"][status].get(part, {})
                    yield from self._named(f"reply {status}", reply.get(part, {}), now, is_input=False)
            elif status < "400":
                yield f"no longer replies {status}"

    def _parameters(self, old, new):
        old, new = ({f"{one['name']} in {one['in']}": one for one in listed} for listed in (old, new))
        yield from self._named("parameter", old, new, is_input=True)
        for name, now in new.items():
            if now.get("required") and not old.get(name, {}).get("required"):
                yield f"requires {name}"
            if name in old and any(old[name].get(key) != now.get(key) for key in ("style", "explode")):
                yield f"spells {name} differently"

    def _named(self, kind, old, new, is_input):
        for name, before in old.items():
            if name not in new:
                yield f"{kind} {name} is gone"
            else:
                for change in self._schema(before.get("schema", {}), new[name].get("schema", {}), is_input):
                    yield f"{kind} {name}{change}"

    def _schema(self, old, new, is_input):
        """An input must accept all that it did; a reply must hold nothing that it could not."""
        key = repr(old), repr(new), is_input
        if key in self._compared:
            return self._compared[key]
        self._compared[key] = []  # Ends the recursion of a schema that holds itself.
        changes = []
        if is_input and isinstance(old, dict) and "default" in old and new.get("default") != old["default"]:
            changes.append(" changed its default")
        before, after = _forms(self.old, old), _forms(self.new, new)
        narrow, wide = (before, after) if is_input else (after, before)
        for form in narrow:
            pairs = [(form, one) if is_input else (one, form) for one in wide if _holds(one, form)]
            kind = form.get("type", "anything")
            unmatched = [f" no longer takes {kind}" if is_input else f" may now be {kind}"]
            changes += min((list(self._form(*pair, is_input)) for pair in pairs), key=len, default=unmatched)
        self._compared[key] = changes
        return changes

    def _form(self, old, new, is_input):
        narrow, wide = (old, new) if is_input else (new, old)
        if "name" in old and old["name"] != new.get("name"):
            yield f" is no longer named {old['name']}"
        if "enum" in wide and ("enum" not in narrow or not set(narrow["enum"]) <= set(wide["enum"])):
            yield " lost values" if is_input else " gained values"
        yield from (f" changed its {key}" for key in _LOWER_BOUNDS if wide.get(key, -inf) > narrow.get(key, -inf))
        yield from (f" changed its {key}" for key in _UPPER_BOUNDS if wide.get(key, inf) < narrow.get(key, inf))
        yield from (
            f" changed its {key}" for key in ("pattern", "format") if wide.get(key) not in (None, narrow.get(key))
        )
        # A keyword that this does not understand must not change unnoticed.
        yield from (f" changed its {key}" for key in {*old, *new} - _UNDERSTOOD if old.get(key) != new.get(key))
        for name in set(wide.get("required", ())) - set(narrow.get("required", ())):
            yield f".{name} is now required" if is_input else f".{name} may now be absent"
        for name, before in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from (f".{name}{one}" for one in self._schema(before, new["properties"][name], is_input))
            else:
                yield f".{name} is gone"
        for key in _PARTS:
            if key in old or key in new:
                yield from (f"[]{one}" for one in self._schema(old.get(key, {}), new.get(key, {}), is_input))


def _forms(document, schema):
    """A schema's alternatives, each of one type."""
    if isinstance(schema, bool):
        return [{}] if schema else []
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return [form | {"name": name} for form in _forms(document, document["components"]["schemas"][name])]
    if "anyOf" in schema:
        shared = {key: part for key, part in schema.items() if key != "anyOf"}
        return [shared | form for one in schema["anyOf"] for form in _forms(document, one)]
    if isinstance(schema.get("type"), list):
        return [schema | {"type": kind} for kind in schema["type"]]
    return [schema]


def _holds(wide, narrow):
    return wide.get("type") in (None, narrow.get("type")) or (wide["type"], narrow.get("type")) == ("number", "integer")
