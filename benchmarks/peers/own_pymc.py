"""The default gaze model or the rocks in PyMC, sampled by nutpie on every core."""

from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from common import arguments
from gaze_pymc import time_nutpie

OPS = SimpleNamespace(
    math=pt,
    normal=lambda name, mean, sd, shape=(): pm.Normal(name, mean, sd, shape=shape),
    half_normal=pm.HalfNormal,
    half_cauchy=pm.HalfCauchy,
    dirichlet=lambda name, size: pm.Dirichlet(name, np.ones(size)),
    keep=pm.Deterministic,
    factor=lambda name, terms: pm.Potential(name, terms.sum()),
)

if __name__ == "__main__":
    args = arguments()
    module = import_module(args.model.replace("-", "_"))
    with pm.Model() as model:
        module.model(OPS, *module.tables(args.files))
    time_nutpie(model, args)
