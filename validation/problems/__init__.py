"""Every problem by name. Each is built when first asked for, and its truth when first read."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from validation.problems import posteriordb, shapes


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


PROBLEMS = Problems(posteriordb.BUILDERS | shapes.BUILDERS)
