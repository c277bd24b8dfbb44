"""The C interface, loaded through cffi.

`lib` has the functions and constants of `paneproof.h`, and `ffi` has its types. `HEADER` is the
path of that header.
"""

import re
from pathlib import Path
from typing import Any

import cffi

from paneproof import _native

__all__ = ["HEADER", "ffi", "lib"]

HEADER = Path(__file__).parent / "include" / "paneproof.h"

ffi = cffi.FFI()
# cffi has no preprocessor, so remove the directives and the parts that are for C++.
ffi.cdef(re.sub(r"(?ms)^#ifdef __cplusplus.*?^#endif|^#[^\n]*", "", HEADER.read_text("utf-8")))
lib: Any = ffi.dlopen(_native.__file__)
