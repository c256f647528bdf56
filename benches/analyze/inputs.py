"""Makes the benchmark's inputs from real logs: inputs.py FOLDER LOG..."""

import collections
import functools
import gzip
import itertools
import re
import sys
from pathlib import Path

MB = 1_000_000
SLOW_JSON = re.compile(rb'^\{"t":.{0,120}"id":51803,')
KIND = re.compile(rb'^\{"t":.{0,120}?"id":(\d+),')
SLOW_TEXT = re.compile(rb"\] (command|query|getmore|update|remove|insert) \S+\.\S+ .* \d+ms$")
# In the sparse log, one line in this many is a slow operation.
SPARSENESS = 50
# A server repeats a few messages thousands of times as it stops, which would crowd out the rest.
MAX_OF_A_KIND = 200


def write(path, lines, size, opener=open):
    """Writes whole lines, from the start again if they run out, until there are `size` bytes."""
    with opener(path, "wb") as file:
        for line in itertools.cycle(lines) if isinstance(lines, list) else lines:
            file.write(line)
            size -= len(line)
            if size <= 0:
                break


def sparse(slow, others):
    others = itertools.cycle(others)
    for line in itertools.cycle(slow):
        yield line
        yield from itertools.islice(others, SPARSENESS - 1)


def distinct_shapes(slow):
    line = next(line for line in slow if re.search(rb'"find":"\w+","filter":\{"', line))
    letters = itertools.islice(itertools.product(b"ghijklmnopqrstuvwxyz", repeat=5), 1_000_000)
    return (line.replace(b'"filter":{"', b'"filter":{"%s":1,"' % bytes(name), 1) for name in letters)


def main():
    folder = Path(sys.argv[1])
    slow, others, text = [], [], []
    kinds = collections.Counter()
    for path in sys.argv[2:]:
        with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
            for line in file:
                line = line.rstrip(b"\r\n") + b"\n"
                if SLOW_JSON.match(line):
                    slow.append(line)
                elif (kind := KIND.match(line)) and kinds[kind[1]] < MAX_OF_A_KIND:
                    kinds[kind[1]] += 1
                    others.append(line)
                elif SLOW_TEXT.search(line):
                    text.append(line)
    if not (slow and others and text):
        sys.exit("the logs must hold slow JSON lines, other JSON lines and slow text lines")
    write(folder / "dense.log", slow, 1000 * MB)
    write(folder / "dense-100MB.log", slow, 100 * MB)
    write(folder / "dense.log.gz", slow, 500 * MB, functools.partial(gzip.open, compresslevel=6))
    write(folder / "sparse.log", sparse(slow, others), 1000 * MB)
    write(folder / "text.log", text, 1000 * MB)
    write(folder / "text-10MB.log", text, 10 * MB)
    write(folder / "small.log", slow[len(slow) // 2 :], 10_000)
    write(folder / "million-shapes.log", distinct_shapes(slow), float("inf"))
    sizes = [sum(map(len, lines)) / MB for lines in (slow, text)]
    (folder / "origin.txt").write_text("{:.0f} MB of slow JSON lines and {:.0f} MB of slow text lines".format(*sizes))


if __name__ == "__main__":
    main()
