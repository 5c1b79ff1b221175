"""The code and objects that no file holds, as the caller of ``load`` gives them again."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from credfit.errors import InputError
from credfit.files.saved.datasets import rebuild_arguments
from credfit.files.saved.priors import rebuild_priors
from credfit.files.saved.unsaved import UnsavedFunction, load_with, not_saved, unsaved_in
from credfit.problem.signature import by_name, check_names


class Verbs(NamedTuple):
    """What results call in the layer above them."""

    update: Callable[..., Any]
    replay: Callable[..., Any]


class Code(NamedTuple):
    model: Any = None
    priors: Any = None
    noise: Any = None
    x: Any = None

    def function(
        self, arguments: Mapping[str, str], label: str = "", labels: Collection[str] = ("",)
    ) -> Callable[..., Any]:
        """The model of one data set, or else a stand-in with these ``arguments``."""
        if (model := self.model) is None:
            return UnsavedFunction("the model", load_with("model"), arguments)
        if isinstance(model, Mapping):
            if model.keys() != set(labels):
                wanted = ", ".join(map(repr, dict.fromkeys(labels)))
                raise InputError(f"model must be one function, or a dict with the labels {wanted}")
            # The dict that fit_joint took serves as it is.
            model = model[label][0] if isinstance(model[label], tuple | list) else model[label]
        if not callable(model):
            raise InputError(f"model must be the function that was fitted, not {model!r}")
        return model

    def data(
        self, described: Mapping[str, Any], label: str = "", labels: Collection[str] = ("",)
    ) -> dict[str, Any]:
        """The arguments of one Dataset. With several, an x or a noise may be a dict by label."""

        def own(given: Any) -> Any:
            is_labelled = isinstance(given, Mapping) and given.keys() <= set(labels)
            return given.get(label) if is_labelled else given

        arguments = rebuild_arguments(described, own(self.noise))
        if (x := own(self.x)) is not None:
            arguments["x"] = x
        elif self.model is not None and (lost := unsaved_in(arguments["x"])):
            raise not_saved(f"the {lost.name} in x", load_with("x"))
        return arguments

    def all_priors(
        self, described: Mapping[Any, Any], others: Collection[str] = ()
    ) -> dict[Any, Any]:
        given = by_name(self.priors, "priors")
        check_names(map(str, given), [*map(str, described), *others], "priors")
        return rebuild_priors(described) | dict(given)
