"""The default gaze model or the rocks in NumPyro, as the published gaze model is."""

from functools import partial
from importlib import import_module
from types import SimpleNamespace

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from common import CHAINS, arguments
from gaze_numpyro import time_nuts
from numpyro import sample

OPS = SimpleNamespace(
    math=jnp,
    normal=lambda name, mean, sd, shape=(): sample(name, dist.Normal(mean, sd).expand(shape)),
    half_normal=lambda name, scale: sample(name, dist.HalfNormal(scale)),
    half_cauchy=lambda name, scale: sample(name, dist.HalfCauchy(scale)),
    dirichlet=lambda name, size: sample(name, dist.Dirichlet(jnp.ones(size))),
    keep=numpyro.deterministic,
    factor=lambda name, terms: numpyro.factor(name, terms.sum()),
)

if __name__ == "__main__":
    args = arguments()
    numpyro.set_host_device_count(CHAINS)
    module = import_module(args.model.replace("-", "_"))
    time_nuts(partial(module.model, OPS, *module.tables(args.files)), args)
