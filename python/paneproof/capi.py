"""The C interface through cffi: `lib` has the functions of the header at `HEADER`."""

import re
from pathlib import Path
from typing import Any

import cffi

from paneproof import _native

__all__ = ["HEADER", "ffi", "lib"]

HEADER = Path(__file__).parent / "include" / "paneproof.h"

ffi = cffi.FFI()
# cffi has no preprocessor.
ffi.cdef(re.sub(r"(?ms)^#ifdef __cplusplus.*?^#endif|^#[^\n]*", "", HEADER.read_text("utf-8")))
lib: Any = ffi.dlopen(_native.__file__)
