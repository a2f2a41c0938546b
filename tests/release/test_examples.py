"""Every YAML example passes the argument validation of the module or role that it shows."""

import importlib
from unittest import mock

import pytest
import yaml
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from support.examples import examples, is_template, module_uses, role_uses
from support.tasks import COLLECTION

EXAMPLES = examples()
RULES = ("mutually_exclusive", "required_together", "required_one_of", "required_if", "required_by")
STAND_INS = {"bool": True, "int": 1, "float": 1.0, "list": [], "dict": {}}


class CapturedError(Exception):
    pass


def module_interface(name):
    """The argument spec and rules that the module really hands to Ansible."""

    def capture(_self, argument_spec, **settings):
        raise CapturedError(argument_spec, {rule: settings[rule] for rule in RULES if rule in settings})

    module = importlib.import_module(f"ansible_collections.kubetrain.core.plugins.modules.{name}")
    with mock.patch.object(AnsibleModule, "__init__", capture), pytest.raises(CapturedError) as captured:
        module.main()
    return captured.value.args


def role_options(name, entry_point):
    specs = yaml.safe_load((COLLECTION / "roles" / name / "meta" / "argument_specs.yml").read_text())
    return specs["argument_specs"][entry_point].get("options", {})


def without_templates(value, option):
    """Put a valid value where a template stands, since only a running playbook knows the real one."""
    if is_template(value):
        if option.get("type") == "dict" and option.get("options"):
            required = {name: "{{ }}" for name, inner in option["options"].items() if inner.get("required")}
            return without_templates(required, option)
        return STAND_INS.get(option.get("type"), next(iter(option.get("choices", ())), value))
    if isinstance(value, list):
        return [without_templates(item, {**option, "type": option.get("elements")}) for item in value]
    if isinstance(value, dict):
        return {key: without_templates(item, option.get("options", {}).get(key, {})) for key, item in value.items()}
    return value


def problems(text):
    uses = [(name, arguments, *module_interface(name)) for name, arguments in module_uses(text)]
    uses += [(name, variables, role_options(name, entry), {}) for name, entry, variables in role_uses(text)]
    for name, arguments, spec, rules in uses:
        defaults = {
            key: without_templates(option["default"], option) for key, option in spec.items() if "default" in option
        }
        spec = {
            key: {**option, "default": defaults[key]} if key in defaults else option for key, option in spec.items()
        }
        result = ArgumentSpecValidator(spec, **rules).validate(without_templates(arguments, {"options": spec}))
        yield from (f"{name}: {message}" for message in result.error_messages)


@pytest.mark.parametrize("place", EXAMPLES)
def test_example_is_valid(place):
    assert list(problems(EXAMPLES[place])) == []


@pytest.mark.parametrize("name", sorted(path.stem for path in COLLECTION.glob("plugins/modules/[!_]*.py")))
def test_each_module_shows_its_use(name):
    assert name in dict(module_uses(EXAMPLES[f"plugins/modules/{name}.py"]))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("- kubetrain.core.tfjob: {name: a, image: b, gpu: 1}", "gpu"),
        ("- block: [{kubetrain.core.tfjob: {name: '{{ a }}', image: b, state: gone}}]", "gone"),
        ("- {hosts: all, roles: [{role: kubetrain.core.gpu_node, gpu_node_drivr: a}]}", "gpu_node_drivr"),
        ("- {include_role: {name: kubetrain.core.dataset}, vars: {dataset_size: 1Gi}}", "dataset_claim"),
    ],
)
def test_a_wrong_example_is_caught(text, complaint):
    assert complaint in " ".join(problems(text))
