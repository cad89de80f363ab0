"""The public names and signatures. `python -m tests.compatibility.surface` records new ones."""

import inspect
import json
import sys
from importlib import import_module
from pathlib import Path

import stumprank as sr
from stumprank._cli.commands import stumprank as commands

SNAPSHOT = Path(__file__).with_name("surface.json")


def parameters(function):
    """Each is "name" or "name=default"; "*" stands before those that are keyword-only."""
    bare = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self" and not each.name.startswith("_")
    ]
    positional = [str(each) for each in bare if each.kind < each.KEYWORD_ONLY]
    keywords = [str(each) for each in bare if each.kind >= each.KEYWORD_ONLY]
    return positional + (["*", *keywords] if keywords else [])


def _members(name, cls):
    for owner in (each for each in cls.__mro__ if each.__module__.startswith("stumprank")):
        for member in {*vars(owner), *inspect.get_annotations(owner)}:
            # scikit-learn adds the set_*_request methods.
            if not member.startswith("_") and not member.endswith("_request"):
                value = getattr(cls, member, None)
                if inspect.isroutine(value) and callable(value):
                    yield f"{name}.{member}", parameters(value)
                elif hasattr(cls, member) or member.endswith("_") or not hasattr(cls, "fit"):
                    yield f"{name}.{member}", None


def _options(command):
    for each in command.params:
        for spelling in (*each.opts, *each.secondary_opts):
            yield spelling
            yield from (f"{spelling} {choice}" for choice in getattr(each.type, "choices", ()))


def current():
    """Name -> its parameters, or None for what is not called."""
    found = {}
    for module in (sr, *(import_module(f"stumprank.{name}") for name in sr._SUBMODULES)):
        for short in module.__all__:
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            is_error = inspect.isclass(value) and issubclass(value, Exception)
            found[name] = parameters(value) if callable(value) and not is_error else None
            if inspect.isclass(value):
                found |= _members(name, value)
    for name, command in commands.commands.items():
        found |= dict.fromkeys(f"stumprank {name} {option}" for option in _options(command))
    return found


def _read(listed):
    """The positional parameters' names, and every parameter's default, which is "" for none."""
    names = [each.partition("=")[0] for each in listed]
    defaults = {name: each[len(name) :] for name, each in zip(names, listed, strict=True)}
    defaults.pop("*", None)
    return names[: names.index("*")] if "*" in names else names, defaults


def breaks(old, new):
    """Each way in which a call that worked with `old` could fail or change with `new`."""
    for name, listed in old.items():
        if name not in new or (listed is None) != (new[name] is None):
            yield f"{name} is gone"
        elif listed is not None:
            (order, before), (new_order, after) = _read(listed), _read(new[name])
            if new_order[: len(order)] != order:
                yield f"{name} changed its positional parameters"
            for parameter, default in before.items():
                if parameter not in after or default not in ("", after[parameter]):
                    yield f"{name} lost {parameter}{default}"
            for parameter, default in after.items():
                if parameter not in before and not default and not parameter.startswith("*"):
                    yield f"{name} now requires {parameter}"


def recorded():
    return json.loads(SNAPSHOT.read_text("utf-8"))


if __name__ == "__main__":
    surface = current()
    if SNAPSHOT.exists() and (faults := list(breaks(recorded(), surface))):
        sys.exit("\n".join(faults))
    lines = (f"{json.dumps(name)}: {json.dumps(surface[name])}" for name in sorted(surface))
    SNAPSHOT.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
