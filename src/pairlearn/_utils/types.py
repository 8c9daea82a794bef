"""Type aliases shared by every layer."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Complex: TypeAlias = NDArray[np.complex128]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Names: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
