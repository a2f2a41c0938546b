"""Finds the YAML examples in the docs and the modules, and the uses of the collection in them."""

import ast
import re
import textwrap

import yaml

from support.tasks import COLLECTION

PREFIX = "kubetrain.core."
ROLE_ACTIONS = {f"{prefix}{verb}_role" for prefix in ("", "ansible.builtin.") for verb in ("import", "include")}


class Loader(yaml.SafeLoader):
    """Reads Ansible's !unsafe and !vault as plain text."""


Loader.add_multi_constructor("!", lambda loader, _tag, node: loader.construct_scalar(node))


def examples():
    """Each example's text, by where it stands. The generated reference only repeats the modules' examples."""
    found = {}
    for pattern in ("README.md", "docs/*.md", "roles/*/README.md"):
        for page in sorted(COLLECTION.glob(pattern)):
            text = page.read_text("utf-8")
            for block in re.finditer(r"^( *)```ya?ml\n(.*?)^\1```", text, re.MULTILINE | re.DOTALL):
                line = text.count("\n", 0, block.start()) + 1
                found[f"{page.relative_to(COLLECTION)}:{line}"] = textwrap.dedent(block[2])
    for module in sorted(COLLECTION.glob("plugins/modules/*.py")):
        for statement in ast.parse(module.read_text("utf-8")).body:
            if isinstance(statement, ast.Assign) and getattr(statement.targets[0], "id", "") == "EXAMPLES":
                found[str(module.relative_to(COLLECTION))] = ast.literal_eval(statement.value)
    return found


def mappings(value):
    if isinstance(value, dict):
        yield value
        value = [item for key, item in value.items() if key != "module_defaults"]
    if isinstance(value, list):
        for item in value:
            yield from mappings(item)


def parsed(text):
    return list(mappings(list(yaml.load_all(text, Loader))))


def module_uses(text):
    """The name and arguments of each task that runs one of the collection's modules."""
    for mapping in parsed(text):
        for key, arguments in mapping.items():
            if str(key).startswith(PREFIX):
                yield key.removeprefix(PREFIX), arguments or {}


def role_uses(text):
    """The name, entry point and variables of each use of one of the collection's roles."""
    variables = {}
    for mapping in parsed(text):
        variables |= mapping.get("vars") or {}
        calls = [mapping[action] for action in ROLE_ACTIONS & set(mapping)]
        calls += [{"role": role} if isinstance(role, str) else role for role in mapping.get("roles") or []]
        for call in calls:
            name = call.get("role") or call.get("name", "")
            if name.startswith(PREFIX):
                role = name.removeprefix(PREFIX)
                given = {**variables, **call, **call.get("vars", {})}
                own = {key: value for key, value in given.items() if key.startswith(f"{role}_")}
                yield role, call.get("tasks_from", "main"), own


def is_template(value):
    return isinstance(value, str) and "{{" in value
