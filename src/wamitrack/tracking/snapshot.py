"""Objects as plain arrays, which `np.savez` stores without pickling anything."""

import json
import math
from collections import deque
from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np

from wamitrack.arrays import Array

LAYOUT = "layout"
CONTENTS = "contents"


def to_arrays(root: object, types: Iterable[type], omitted: Container[str] = ()) -> dict[str, Array]:
    """Return the bytes of every array under `root`, and a JSON layout. Objects must be of these `types`.

    Attributes whose names are `omitted` come back as None.
    """
    # A zip file takes far longer over a thousand small arrays than over one.
    contents, known = bytearray(), set(types)

    def encode(value: object) -> object:
        if isinstance(value, np.ndarray):
            offset = len(contents)
            contents.extend(value.tobytes())
            return {"offset": offset, "dtype": value.dtype.str, "shape": value.shape}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, deque):
            return {"deque": list(value)}
        if type(value) in known:
            fields = {name: None if name in omitted else each for name, each in vars(value).items()}
            return {"type": type(value).__name__, "fields": fields}
        raise TypeError(f"a {type(value).__name__} cannot be stored")

    layout = json.dumps(root, default=encode)
    return {LAYOUT: np.frombuffer(layout.encode(), np.uint8), CONTENTS: np.frombuffer(contents, np.uint8)}


def from_arrays(arrays: Mapping[str, Array], types: Iterable[type]) -> Any:
    """Undo `to_arrays`. It makes objects of these `types` alone, and runs none of their code."""
    contents = arrays[CONTENTS]
    known = {each.__name__: each for each in types}

    def decode(node: dict[str, Any]) -> object:
        if node.keys() == {"offset", "dtype", "shape"}:
            flat = np.frombuffer(contents, node["dtype"], math.prod(node["shape"]), node["offset"])
            return flat.reshape(node["shape"]).copy()
        if node.keys() == {"deque"}:
            return deque(node["deque"])
        if node.keys() == {"type", "fields"}:
            value: object = object.__new__(known[node["type"]])
            vars(value).update(node["fields"])
            return value
        return node

    return json.loads(arrays[LAYOUT].tobytes(), object_hook=decode)
