"""The base class of each kind of component, by the kind's name."""

from __future__ import annotations

from posetk.components.base import Component
from posetk.components.representation import Representation
from posetk.components.stages import Postprocessor, Searcher
from posetk.components.terms import Likelihood, Prior

KINDS: dict[str, type[Component]] = {
    base.kind: base for base in (Representation, Likelihood, Prior, Searcher, Postprocessor)
}
