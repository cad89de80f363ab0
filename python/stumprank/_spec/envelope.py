"""The JSON envelope of saved models and cards. docs/model-format.md describes it."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import msgspec

from stumprank._base import limits
from stumprank._base.atomic import PathLike, replacing
from stumprank._base.errors import InputError, ModelFileError

T = TypeVar("T")
FileKind = Literal["stumprank.model", "stumprank.scorecard"]

# The newest that this release reads. A file is written in the oldest that can hold it.
VERSION = 4


class Encoded(NamedTuple):
    content: Any
    version: int


def encode(value: Any) -> Encoded:
    """Dataclasses as JSON's own types, and the oldest version that holds them."""
    if is_dataclass(value):
        content, newest = {}, 1
        for each in fields(value):
            own, added = getattr(value, each.name), each.metadata.get("version")
            if not (added and own == each.default):
                content[each.name], version = encode(own)
                newest = max(newest, version, added or 1)
        return Encoded(content, newest)
    if isinstance(value, tuple) and value and is_dataclass(value[0]):
        contents, versions = zip(*map(encode, value), strict=True)
        return Encoded(contents, max(versions))
    return Encoded(msgspec.to_builtins(value), 1)


def write(path: PathLike, kind: FileKind, encoded: Encoded) -> None:
    content, version = encoded
    document = {"format": kind, "version": version, "sha256": checksum(content), "content": content}
    data = json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
    if len(data) > limits.MODEL_FILE_BYTES:
        raise InputError(f"the model is not saved, because {_size_refusal()}")
    with replacing(path) as stream:
        stream.write(data)


def read(path: PathLike, builders: Mapping[str, Callable[[Any], T]]) -> T:
    """Open a file. The builder of its kind makes the object of its content, or a ValueError."""
    document = _parse(Path(path))
    found = document.get("format") if isinstance(document, dict) else None
    if not isinstance(found, str) or found not in get_args(FileKind):
        raise ModelFileError(f"{path} is not a stumprank model file")
    if found not in builders:
        what = found.removeprefix("stumprank.")
        raise ModelFileError(f"{path} holds a {what}; open it with stumprank.load")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise ModelFileError(
            f"{path} has format version {version}, from a newer release; this one reads up to "
            f"version {VERSION}. Upgrade stumprank"
        )
    try:
        is_known = version in range(1, VERSION + 1)
        if not is_known or document.get("sha256") != checksum(document.get("content")):
            raise ValueError("its checksum or version does not match")
        return builders[found](document["content"])
    except (ValueError, KeyError, OverflowError, RecursionError, msgspec.ValidationError) as error:
        if _is_too_deep(document):
            raise _nesting_refusal(path) from None
        raise ModelFileError(f"{path} was edited or damaged after it was saved: {error}") from error


def checksum(content: Any) -> str:
    """Of the content and not its layout, so that reformatting a file does no harm."""
    text = json.dumps(
        content, ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":")
    )
    return hashlib.sha256(text.encode()).hexdigest()


def _parse(path: Path) -> Any:
    if path.stat().st_size > limits.MODEL_FILE_BYTES:
        raise ModelFileError(f"{path} is not opened, because {_size_refusal()}")
    with path.open("rb") as stream:
        data = stream.read(limits.MODEL_FILE_BYTES)
    try:
        return json.loads(data)
    except RecursionError:
        raise _nesting_refusal(path) from None
    except ValueError as error:
        if data.lstrip()[:1] not in (b"{", b""):
            raise ModelFileError(f"{path} is not a stumprank model file: it is not JSON") from error
        end = data.rstrip()
        is_whole = end.endswith(b"}") and end.count(b"{") == end.count(b"}")
        fault = "edited" if is_whole else "truncated or edited"
        raise ModelFileError(f"{path} is {fault}: its JSON is broken ({error})") from error


def _is_too_deep(document: Any) -> bool:
    level = [document]
    for _ in range(limits.MODEL_FILE_DEPTH):
        children = (each.values() if isinstance(each, dict) else each for each in level)
        level = [child for group in children for child in group if isinstance(child, dict | list)]
    return bool(level)


def _nesting_refusal(path: PathLike) -> ModelFileError:
    limit = limits.MODEL_FILE_DEPTH
    return ModelFileError(f"{path} is nested deeper than the limit of {limit} levels")


def _size_refusal() -> str:
    return f"the limit on a model file's size is {limits.MODEL_FILE_BYTES >> 20} MiB"
