"""The array type of the library's signatures."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# OpenCV's stubs do not follow element types, so shapes and types are stated where arrays are used.
Array: TypeAlias = NDArray[Any]
