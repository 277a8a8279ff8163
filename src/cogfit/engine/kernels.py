"""Transition kernels on the frame's density, compiled to run a batch of transitions at a time.

A block is what accepts or rejects as one: the whole position, or each participant where nothing
is shared. It is the last axis of every array here. BlackJAX is imported only on tracing, since a
program that comes from the cache does not need it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp

from cogfit.engine.batching import Batched
from cogfit.engine.frame import Frame, by_block, log_terms
from cogfit.engine.jumps import Jumps, hop, jump
from cogfit.engine.tiles import Problem
from cogfit.model import Model

BATCH = 50
PATH = (1.3, 2.1)
"""The range of a path's length. A quarter turn, pi / 2, gives a fresh standard normal draw."""
MAX_STEPS = 64
MAX_DOUBLINGS = 10
JUMPS_PER_DRAW = 4
BLOCK = "block"

type Kernel = Literal["rotation", "nuts"]
type Density = Callable[[jax.Array], jax.Array]

_each_block = partial(jax.vmap, in_axes=-1, out_axes=-1, axis_name=BLOCK)


class Chain(NamedTuple):
    """A chain between transitions."""

    position: Any  # (size, block)
    log_density: Any
    inverse_mass: Any  # (size, block)
    step_size: Any


class Stats(NamedTuple):
    """What a transition did, under ArviZ's names."""

    lp: Any
    energy: Any
    acceptance_rate: Any
    step_size: Any
    n_steps: Any
    diverging: Any
    reached_max_treedepth: Any


@Batched
def advance(
    model: Model,
    problem: Problem,
    frame: Frame,
    jumps: Jumps | None,
    chain: Chain,
    seed: jax.Array,
    target: jax.Array,
    *,
    kernel: Kernel,
    hops: bool,
) -> tuple[Chain, jax.Array, Stats]:
    """Run a batch. Unless ``target`` is zero, adapt the step towards that acceptance rate."""
    from blackjax.adaptation.step_size import dual_averaging_adaptation

    terms = partial(log_terms, model, problem, frame)
    start_tuning, tune, tuned = dual_averaging_adaptation(target, gamma=0.1)

    def density(position: jax.Array) -> jax.Array:
        return by_block(frame, *terms(position.ravel()))

    def transition(carry: tuple[Chain, Any], keys: jax.Array) -> Any:
        now, tuning = carry
        now = now._replace(
            step_size=jnp.where(target > 0, jnp.exp(tuning.log_step_size), now.step_size)
        )
        if jumps:
            x, _ = jax.lax.scan(
                lambda x, key: (jump(key, x, frame, jumps, terms), None),
                now.position.ravel(),
                jax.random.split(keys[0], JUMPS_PER_DRAW),
            )
            now = now._replace(position=x.reshape(now.position.shape))
        if hops:
            # Where steps must be short, few offers are taken, and one for each step costs little.
            offers = PATH[0] / now.step_size.min()
            x, found = hop(keys[2], now.position.ravel(), frame, terms, offers)
            now = Chain(x.reshape(now.position.shape), by_block(frame, *found), *now[2:])
        position, stats = (_rotate if kernel == "rotation" else _nuts)(keys[1], now, density)
        now = now._replace(position=position, log_density=stats.lp)
        return (now, _each_block(tune)(tuning, stats.acceptance_rate)), (position, stats)

    keys = jax.random.split(jax.random.key(seed, impl="philox4x32"), (BATCH, 2 + hops))
    # Dual averaging pulls towards ten times its first step, which suits only a blind start.
    tuning = _each_block(start_tuning)(chain.step_size)._replace(mu=jnp.log(chain.step_size))
    (chain, tuning), (positions, stats) = jax.lax.scan(transition, (chain, tuning), keys)
    step_size = jnp.where(target > 0, jnp.minimum(tuned(tuning), PATH[1]), chain.step_size)
    return chain._replace(step_size=step_size), positions, stats


def _rotate(key: jax.Array, chain: Chain, density: Density) -> tuple[jax.Array, Stats]:
    """Hamiltonian Monte Carlo with ``_rotation_integrator``, over a path of random length."""
    from blackjax.mcmc import hmc

    keys = jax.random.split(key, len(chain.step_size) + 1)
    path = jax.random.uniform(keys[0], minval=PATH[0], maxval=PATH[1])
    # Blocks run in lockstep, so all take as many steps as the one that needs most.
    steps = jnp.clip(jnp.ceil(path / chain.step_size.min()), 1, MAX_STEPS).astype(int)
    kernel = hmc.build_kernel(partial(_rotation_integrator, steps))

    def move(key: jax.Array, chain: Chain) -> tuple[jax.Array, Stats]:
        size, unit = jnp.minimum(chain.step_size, path / steps), jnp.ones(len(chain.position))
        state = hmc.HMCState(chain.position, chain.log_density, None)
        state, info = kernel(key, state, _one_block(density), size, unit, 1)
        # BlackJAX gives the proposal's energy, even if it is rejected.
        kept = info.momentum @ info.momentum / 2 - state.logdensity
        info = info._replace(energy=jnp.where(info.is_accepted, info.energy, kept))
        return state.position, _stats(state, info, size, steps, too_deep=False)

    return _each_block(move)(keys[1:], chain)


def _rotation_integrator(steps: jax.Array, density: Density, _kinetic_energy: Any) -> Any:
    """Split HMC for a unit mass: rotate, kick, rotate (Casas, Sanz-Serna and Shaw 2022).

    The standard normal part of the density is a rotation, done exactly. Only the rest kicks.
    BlackJAX sees the whole path as one step, so that the density itself is needed only at its end.
    """

    def path(state: Any, size: jax.Array) -> Any:
        cos, sin = jnp.cos(size / 2), jnp.sin(size / 2)

        def turn(x: jax.Array, p: jax.Array) -> tuple[jax.Array, jax.Array]:
            return cos * x + sin * p, cos * p - sin * x

        def step(_: int, phase: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            x, p = turn(*phase)
            return turn(x, p + size * (jax.grad(density)(x) + x))

        x, p = jax.lax.fori_loop(0, steps, step, (state.position, state.momentum))
        return type(state)(x, p, density(x), None)

    return path


def _nuts(key: jax.Array, chain: Chain, density: Density) -> tuple[jax.Array, Stats]:
    """The No-U-Turn sampler (Hoffman and Gelman 2014), which assumes nothing about the shape."""
    from blackjax.mcmc import nuts

    def move(key: jax.Array, chain: Chain) -> tuple[jax.Array, Stats]:
        mine, tuning = _one_block(density), (chain.step_size, chain.inverse_mass, MAX_DOUBLINGS)
        state, info = nuts.build_kernel()(key, nuts.init(chain.position, mine), mine, *tuning)
        too_deep = info.num_trajectory_expansions >= MAX_DOUBLINGS
        return state.position, _stats(state, info, tuning[0], info.num_integration_steps, too_deep)

    return _each_block(move)(jax.random.split(key, len(chain.step_size)), chain)


def _stats(state: Any, info: Any, size: Any, steps: Any, too_deep: Any) -> Stats:
    rate, diverging = info.acceptance_rate, info.is_divergent
    return Stats(state.logdensity, info.energy, rate, size, steps, diverging, too_deep)


def _one_block(density: Density) -> Density:
    """One block's log density, for a kernel under ``_each_block``.

    The blocks are gathered and evaluated together, so that their trials can stay in tiles.
    """

    def value_and_gradient(x: jax.Array) -> tuple[jax.Array, jax.Array]:
        values, backward = jax.vjp(density, jax.lax.all_gather(x, BLOCK, axis=1))
        mine = jax.lax.axis_index(BLOCK)
        return values[mine], backward(jnp.ones_like(values))[0][:, mine]

    block = jax.custom_vjp(lambda x: value_and_gradient(x)[0])
    block.defvjp(value_and_gradient, lambda gradient, weight: (weight * gradient,))
    return block
