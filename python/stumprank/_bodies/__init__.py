"""The kinds of function that a `Model` can hold, one a file."""

from stumprank._bodies.additive import Additive
from stumprank._bodies.base import Body
from stumprank._bodies.dense import Gaussian, Linear
from stumprank._bodies.regions import Regions
from stumprank._bodies.trees import Trees

BODIES: dict[str, type[Body]] = {
    body.kind: body for body in (Additive, Gaussian, Linear, Regions, Trees)
}
