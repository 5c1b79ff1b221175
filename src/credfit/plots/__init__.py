"""Pictures of arrays and names. Results reach them through their ``plot`` member."""

from typing import TYPE_CHECKING

from credfit.lazy import loader

if TYPE_CHECKING:
    from credfit.plots.evidence import accumulation

__all__ = ["accumulation"]

# Results load the records of this package when they are saved, which must not load matplotlib.
__getattr__ = loader(__name__, {"accumulation": "evidence"})
