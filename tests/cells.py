"""Run source as a notebook runs its cells, in a namespace that a test can change afterwards."""

import linecache
import textwrap
from itertools import count

_START = "import math, numba, numpy as np, worldkit as wk"
_numbers = count()


class Notebook:
    """Its globals are its attributes."""

    def __init__(self, *cells):
        self.__name__ = "__main__"
        for each in (_START, *cells):
            self.run(each)

    def run(self, source):
        source, name = textwrap.dedent(source), f"<cell {next(_numbers)}>"
        linecache.cache[name] = len(source), None, source.splitlines(True), name
        exec(compile(source, name, "exec"), vars(self))
