"""A check of the v5 to v7 `.mat` format, to run before SciPy reads it.

SciPy's compiled reader trusts the type codes and sizes in a file, so one wrong byte can crash the
interpreter or fill the memory. This walks the elements in the order that it will.
"""

import math
import struct
import zlib

HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17


def checked(content: bytes, max_bytes: int) -> bytes:
    """The same file, decompressed. Raises if it is damaged or grows past `max_bytes`."""
    order = "<" if content[126:HEADER_BYTES] == b"IM" else ">"
    parts: list[bytes | memoryview] = [content[:HEADER_BYTES]]
    start = HEADER_BYTES
    while start < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, start)
        variable = content[start : start + 8 + size]
        start += 8 + size
        if kind == _COMPRESSED:
            # Some writers leave out the stream's end mark. The walk finds any data that is missing.
            variable = zlib.decompressobj().decompress(variable[8:], max_bytes + 1)
            if (max_bytes := max_bytes - len(variable)) < 0:
                raise MemoryError
            if start > len(content):
                raise ValueError("it is cut short")
        _Walker(variable, order).matrix()
        parts += [struct.pack(f"{order}II", _MATRIX, len(variable) - 8), memoryview(variable)[8:]]
    return b"".join(parts)


def check_objects(workspace: bytes) -> None:
    """Raises if the hidden variable that holds a file's objects is damaged. It is a file itself."""
    _Walker(workspace[8:], "<" if workspace[2:4] == b"IM" else ">").matrix()


class _Walker:
    def __init__(self, variable: bytes, order: str) -> None:
        self.rest, self.order = memoryview(variable), order

    def words(self, count: int) -> tuple[int, ...]:
        words = struct.unpack_from(f"{self.order}{count}I", self.rest)
        self.rest = self.rest[4 * count :]
        return words

    def data(self) -> memoryview:
        (tag,) = self.words(1)
        # Up to four bytes of data share one tag with their size.
        kind, size = tag & 0xFFFF, tag >> 16 or self.words(1)[0]
        if kind not in _DATA_TYPES or size > (4 if tag >> 16 else len(self.rest)):
            raise ValueError("it is damaged or cut short")
        data, self.rest = self.rest[:size], self.rest[4 if tag >> 16 else size + -size % 8 :]
        return data

    def product(self) -> int:
        return math.prod(size for (size,) in struct.iter_unpack(f"{self.order}I", self.data()))

    def matrix(self) -> None:
        kind, size = self.words(2)
        if kind != _MATRIX:
            raise ValueError("it is damaged")
        if not size:
            return
        flags = self.words(4)[2]
        kind, is_complex = flags & 0xFF, bool(flags & 0x800)
        count = 1 if kind == _OPAQUE else self.product()
        if kind != _SPARSE and count > len(self.rest):
            raise ValueError("it is damaged or cut short")
        for _ in range({_OBJECT: 2, _OPAQUE: 3}.get(kind, 1)):
            self.data()  # Its name, and that of its class.
        if kind in (_STRUCT, _OBJECT):
            name_length = self.product()
            count *= len(self.data()) // name_length
        if kind in (_CELL, _STRUCT, _OBJECT, _FUNCTION, _OPAQUE):
            for _ in range(1 if kind == _FUNCTION else count):
                self.matrix()
        else:
            for _ in range((3 if kind == _SPARSE else 1) + (is_complex and kind != _CHAR)):
                self.data()
