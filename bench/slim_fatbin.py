#!/usr/bin/env python3
"""Copy a CUDA shared library with the code for all other GPUs zeroed, so that it packs small.

The copy is a throwaway for benchmarks on that one architecture: never commit or ship it.
"""

import argparse
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# A fat binary starts with a magic number, a version and this header's size, then its own size.
FATBIN_START = struct.pack("<IHH", 0xBA55ED50, 1, 16)
FATBIN_HEADER = struct.Struct("<8xQ")
# An entry's header holds its kind, its own size, the payload's size and the architecture.
ENTRY_HEADER = struct.Struct("<H2xIQ12xI")
MACHINE_CODE = 2


class Entry(NamedTuple):
    kind: int
    architecture: int
    start: int
    size: int

    def is_code_for(self, architecture: int) -> bool:
        return self.kind == MACHINE_CODE and self.architecture == architecture


def fat_binaries(image: bytearray) -> Iterator[list[Entry]]:
    position = image.find(FATBIN_START)
    while position >= 0:
        (fatbin_size,) = FATBIN_HEADER.unpack_from(image, position)
        position += FATBIN_HEADER.size
        end = position + fatbin_size
        entries = []
        while position < end:
            kind, header_size, size, architecture = ENTRY_HEADER.unpack_from(image, position)
            entries.append(Entry(kind, architecture, position + header_size, size))
            position += header_size + size
        yield entries
        position = image.find(FATBIN_START, end)


def slim(image: bytearray, architecture: int) -> None:
    """Zero the payloads in place. A fat binary with no code for the architecture stays whole."""
    for entries in fat_binaries(image):
        others = [entry for entry in entries if not entry.is_code_for(architecture)]
        if len(others) < len(entries):
            for entry in others:
                image[entry.start : entry.start + entry.size] = bytes(entry.size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("copy", type=Path)
    parser.add_argument("--arch", type=int, default=90, help="the one to keep (default: 90)")
    arguments = parser.parse_args()
    image = bytearray(arguments.library.read_bytes())
    slim(image, arguments.arch)
    arguments.copy.write_bytes(image)


if __name__ == "__main__":
    main()
