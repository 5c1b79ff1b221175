"""The result of fitting sources together with their population."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from credfit.arrays import Floats, Indices
from credfit.errors import InputError
from credfit.files.saved.unsaved import unsaved_derivation
from credfit.files.shelves import Shelf
from credfit.priors import Normal, Truncated
from credfit.results.catalogue import Catalogue
from credfit.results.derived import with_column
from credfit.results.draws import Draws
from credfit.results.many.rows import Rows, shelved
from credfit.results.posterior import Posterior
from credfit.units import with_unit

if TYPE_CHECKING:
    from credfit.results.origin import Origin
    from credfit.results.showing.catalogue_plots import PopulationPlots
    from credfit.results.showing.population_writer import PopulationWriter

_STAND_IN = (
    "these draws are from the whole hierarchy; the best fit, and whatever else needs a prior, "
    "takes the population as a normal in each parameter"
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Population(Catalogue):
    """A Catalogue of the sources' shrunk posteriors.

    Attributes:
        hyper: A Posterior of the population's moments, such as ``mean_T``, ``sd_T`` and
            ``corr_T_beta``, and of the shared parameters. It has no evidence or predictions.
        unbounded: The settings of the normal or Student-t behind those moments.
        independent: Each source as its own data alone would have it.
        freedom: The Student-t's degrees of freedom; None for a normal population.
    """

    hyper: Posterior
    unbounded: Draws
    independent: Catalogue
    freedom: float | None
    _kept: Indices  # for each of a source's draws, the draw of ``hyper`` that it goes with
    _roles: Mapping[str, Sequence[str]]  # the names in the "population", and those "shared"
    _properties: Mapping[str, tuple[Any, Any]]  # the measured values, and their errors
    _hyperpriors: Mapping[str, Any]  # the user's, and any for the properties

    @property
    def plot(self) -> "PopulationPlots":
        """A catalogue's pictures, and ``plot.shrinkage()``."""
        from credfit.results.showing.catalogue_plots import PopulationPlots

        return PopulationPlots(self)

    def _writer(self) -> "PopulationWriter":
        from credfit.results.showing.population_writer import PopulationWriter

        return PopulationWriter(self)

    @property
    def _origin(self) -> "Origin":
        from credfit.results.origin import origin_of_population

        return self._recall("origin", lambda: origin_of_population(self))

    @property
    def _known(self) -> list[str]:
        return [*super()._known, *self._common]

    @cached_property
    def _common(self) -> dict[str, Floats]:
        """Each hyperparameter, fixed or not, for each draw of a source."""
        fixed = self.hyper._likelihood.parameters.fixed
        drawn = dict(zip(self.hyper.names, self.hyper.draws[self._kept].T, strict=True))
        return drawn | {name: np.full(len(self._kept), value) for name, value in fixed.items()}

    def __getitem__(self, name: str) -> Any:
        if isinstance(name, str) and name in self.hyper:
            raise KeyError(f"{name!r} is common to all sources, so it is in hyper[{name!r}]")
        return super().__getitem__(name)

    def _unit(self, name: str) -> Any:
        return self.hyper._unit(name) if name in self._common else super()._unit(name)

    def _block(self, name: str, block: int) -> Floats:
        if name not in self._common:
            return super()._block(name, block)
        rows = self._plan.block(block, len(self))
        return np.broadcast_to(self._common[name], (rows.stop - rows.start, len(self._kept)))

    def _source(self, index: int) -> Posterior:
        post = replace(self._alone(index)._source(0), _refit=refuse_update)
        for name, own in self._columns.items():
            if name not in post:
                function = own.function or unsaved_derivation(name, {})
                post = with_column(post, name, function, self._draws_of(index, [name])[0], own.unit)
        return replace(post, notes=(*post.notes, _STAND_IN))

    def _alone(self, index: int) -> Catalogue:
        """A catalogue of that one source, with the shared parameters among its own."""
        survey = self._survey.take(np.array([index]))
        parameters = survey.likelihood_of(0).parameters
        survey.priors = dict(survey.priors)
        for name, prior in zip(parameters.names, parameters.priors, strict=True):
            if prior.periodic:
                continue
            if name in self.hyper:
                mean, sd = self._common[name].mean(), self._common[name].std()
            elif f"sd_{name}" in self.unbounded:
                centres, spreads = self._common[f"mean_{name}"], self._common[f"sd_{name}"]
                mean, sd = centres.mean(), (centres.var() + (spreads**2).mean()) ** 0.5
            else:
                continue
            unit = parameters.units.get(name)
            normal = Normal(
                with_unit(mean, unit), with_unit(sd, getattr(unit, "function_unit", unit))
            )
            survey.priors[name] = Truncated(
                normal, *(with_unit(end, unit) for end in prior.support)
            )
        shelf, rows = Shelf(), Rows(1, len(parameters.names))
        shelf.put(0, shelved(self._draws_of(index, parameters.names)[:, None]))
        rows.problems[0], rows.figures[0] = "", self._figures[index]
        circles = {row: parameters.priors[row].support for row in parameters.periodic}
        plan = self._plan._replace(
            names=parameters.names, units=dict(parameters.units), circles=circles
        )
        return Catalogue.of(
            survey,
            plan,
            shelf,
            rows,
            None,
            self._replay,
            _has_model=self._has_model,
            _recalled=self._recalled,
        )

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.hyper!r}\n\nIts sources\n{super().__repr__()}"

    def _heading(self) -> str:
        shape = "normal" if self.freedom is None else f"Student-t, {self.freedom:g} degrees"
        return f"The population ({shape})"


def refuse_update(*_: Any) -> NoReturn:
    raise InputError("new data on one source change them all; fit the population again with them")
