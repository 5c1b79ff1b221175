"""Every problem by name. Each is built when first asked for, and its truth when first read."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from validation.problems import awkward, exact, measured, nist, periods, posteriordb, shapes, traps


class Problems(Mapping):
    def __init__(self, builders):
        self._builders = builders
        self._built = {}

    def __getitem__(self, name):
        if name not in self._built:
            self._built[name] = self._builders[name]()
        return self._built[name]

    def __iter__(self):
        return iter(self._builders)

    def __len__(self):
        return len(self._builders)

    def matching(self, *patterns):
        """The names that match any of the shell-style patterns."""
        return [name for name in self if any(fnmatchcase(name, p) for p in patterns)]


FAMILIES = (exact, measured, nist, periods, posteriordb, shapes, awkward, traps)
PROBLEMS = Problems({name: build for f in FAMILIES for name, build in f.BUILDERS.items()})
