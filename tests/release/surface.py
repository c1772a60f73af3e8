"""Describes the public surface of the installed Inspector as plain data. surface.json is this, for the release.

The tests' imports of private modules are all here.
"""

import ast
import dataclasses
import inspect
from enum import EnumType
from fractions import Fraction
from typing import Annotated, Literal, get_args, get_origin

import typer.main

import inspector
from inspector.cli import app
from inspector.limits import Limit

# The objects that functions return. Only the attributes that docs/python.md lists are public.
RETURNED = {
    "Clip": ["name", "duration", "audio", "warnings"],
    "Audio": ["sample_rate", "channels", "num_samples", "duration", "read"],
    "Dataset": ["__len__", "__getitem__", "__iter__", "warnings"],
    "Row": ["index", "id", "fields", "tracks", "frames", "duration", "warnings", "open_source"],
    "Server": ["url", "wait", "close"],
}
PLAIN = (type(None), bool, int, float, str, tuple, Fraction)


def signature(function):
    """Such as "(clip, *, start=0)". An argument whose default is a private object is left out."""
    kept = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self" and (parameter.default is parameter.empty or isinstance(parameter.default, PLAIN))
    ]
    return str(inspect.Signature(kept))


def members(owner, names):
    found = {name: getattr(owner, name) for name in names if hasattr(owner, name)}
    return {name: signature(it) if inspect.isroutine(it) else "attribute" for name, it in found.items()}


def python_names():
    described = {}
    for name in inspector.__all__:
        value = getattr(inspector, name)
        if not inspect.isclass(value):
            described[name] = {"call": signature(value)}
        elif issubclass(value, Exception):
            described[name] = {"is_exception": True}
        else:
            described[name] = {"call": signature(value), **_class_members(value)}
    return described


def _class_members(kind):
    own_classes = [base for base in kind.__mro__ if base.__module__.startswith("inspector")]
    names = {name for base in own_classes for name in vars(base)}
    public = sorted(name for name in names if not name.startswith("_") or name in ("__len__", "__iter__"))
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return {field.name: "attribute" for field in fields} | members(kind, public)


def returned_objects(server):
    dataset = inspector.open_dataset("demo")
    clip = dataset[0].open_source()
    objects = {"Clip": clip, "Audio": clip.audio, "Dataset": dataset, "Row": dataset[0], "Server": server}
    return {name: members(objects[name], names) for name, names in RETURNED.items()}


def commands():
    described = {}
    for name, command in typer.main.get_command(app).commands.items():
        arguments, flags = [], {}
        declared = inspect.signature(command.callback).parameters
        for parameter in command.params:
            about = _command_parameter(parameter, declared[parameter.name].annotation)
            if parameter.param_type_name == "argument":
                arguments.append(about)
            else:
                flags |= dict.fromkeys([*parameter.opts, *parameter.secondary_opts], about)
        described[name] = {"arguments": arguments, "flags": flags}
    return described


def _command_parameter(parameter, annotation):
    """Types and bounds come from the annotation, as each version of Typer keeps them in another place."""
    kind, info = get_args(annotation)[:2] if get_origin(annotation) is Annotated else (annotation, None)
    while get_origin(kind) not in (None, Literal):  # such as list[str] | None
        kind = get_args(kind)[0]
    choices = [each.value for each in kind] if isinstance(kind, EnumType) else list(get_args(kind))
    described = {
        "takes": {bool: "nothing", int: "integer", float: "number"}.get(kind, "text"),
        "default": getattr(parameter.default, "value", parameter.default),
    }
    extras = {
        "required": parameter.required or None,
        "repeats": parameter.multiple or parameter.nargs == -1 or None,
        "choices": choices or None,
        "min": getattr(info, "min", None),
        "max": getattr(info, "max", None),
    }
    return described | {key: value for key, value in extras.items() if value is not None}


def limits():
    return {limit.variable: {"setting": limit.key, "default": limit.default} for limit in Limit}


def models():
    keys = ("extracts", "decodes", "prompted", "options")
    return {model["name"]: {key: model[key] for key in keys} for model in inspector.list_models()}


def endpoints(client):
    described = {}
    for name, endpoint in client.view_api(return_format="dict", print_info=False)["named_endpoints"].items():
        parameters = [
            it["parameter_name"] + (f"={it['parameter_default']!r}" if it["parameter_has_default"] else "")
            for it in endpoint["parameters"]
        ]
        described[name] = {"call": f"({', '.join(parameters)})", "results": len(endpoint["returns"])}
    return described


def json_keys(value, path=""):
    """Each key of a JSON value with its type, such as {"findings[].kind": "text"}. Nulls have no type."""
    if isinstance(value, dict):
        parts = [json_keys(item, f"{path}.{key}".lstrip(".")) for key, item in value.items()]
    elif isinstance(value, list):
        parts = [json_keys(item, f"{path}[]") for item in value]
    else:
        return {path: {str: "text", bool: "boolean", int: "number", float: "number"}.get(type(value))}
    keys = {path: "object" if isinstance(value, dict) else "list"} if path else {}
    for part in parts:
        keys |= {key: kind or keys.get(key) for key, kind in part.items()}
    return keys


JSON_COMMANDS = [
    "info media/first.flac --json",
    "info stores/memmap --json",
    "info missing.wav --json",
    "models --json",
    "audit stores/faults --listen all --json",
]


def broken_calls(released, today):
    """Why a call that fits the signature `released` might not fit `today`, or might mean something else."""
    old_order, old_defaults, old_rest = _parse(released)
    new_order, new_defaults, new_rest = _parse(today)
    faults = [f"{name} is gone" for name in old_defaults if name not in new_defaults]
    faults += [f"{stars} is gone" for stars in old_rest - new_rest]
    if new_order[: len(old_order)] != old_order:
        faults.append(f"the order was {old_order}")
    for name, default in new_defaults.items():
        if name not in old_defaults and default is None:
            faults.append(f"{name} is new, and required")
        elif old_defaults.get(name) not in (None, default):
            faults.append(f"{name} was {old_defaults[name]} by default")
    return faults


def _parse(text):
    """The positional names in order; each keyword's default as code, or None; and which of * and ** it takes."""
    arguments = ast.parse(f"def function{text}: pass").body[0].args
    positional = [argument.arg for argument in arguments.posonlyargs + arguments.args]
    defaults = dict(zip(reversed(positional), reversed(arguments.defaults), strict=False))
    defaults |= {it.arg: default for it, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)}
    names = [argument.arg for argument in arguments.args + arguments.kwonlyargs]
    rest = {stars for stars, taken in {"*": arguments.vararg, "**": arguments.kwarg}.items() if taken}
    return positional, {name: defaults.get(name) and ast.unparse(defaults[name]) for name in names}, rest


def broken_uses(released, today):
    """Why a command line that gives this flag or argument, or leaves it out, might stop working."""
    wider = {"integer": ("number", "text"), "number": ("text",)}
    checks = {
        "takes another kind of value": today["takes"] not in (released["takes"], *wider.get(released["takes"], ())),
        "has another default": not released.get("required") and today["default"] != released["default"],
        "is now required": today.get("required") and not released.get("required"),
        "no longer repeats": released.get("repeats") and not today.get("repeats"),
        "has fewer choices": "choices" in today and not set(released.get("choices", ["any"])) <= set(today["choices"]),
        "has a higher minimum": "min" in today and today["min"] > released.get("min", float("-inf")),
        "has a lower maximum": "max" in today and today["max"] < released.get("max", float("inf")),
    }
    return [fault for fault, is_true in checks.items() if is_true]
