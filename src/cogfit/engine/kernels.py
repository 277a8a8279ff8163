"""BlackJAX's kernels on the frame's density, compiled to run a batch of transitions at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp

from cogfit.engine.frame import Frame, log_density, log_terms
from cogfit.engine.modes import Modes, jump
from cogfit.engine.program import Program
from cogfit.engine.tiles import Problem
from cogfit.model import Model

BATCH = 50
PATH = (1.3, 2.1)
"""The range of a path's length. A quarter turn, pi / 2, gives a fresh standard normal draw."""
MAX_STEPS = 64
MAX_DOUBLINGS = 10
JUMPS_PER_DRAW = 4

type Kernel = Literal["rotation", "nuts"]


class Chain(NamedTuple):
    """A chain between batches.

    The last axis is the block that accepts or rejects as one: the whole position, or each
    participant where nothing is shared.
    """

    position: Any  # (size, block)
    log_density: Any  # (block,)
    gradient: Any  # (size, block)
    inverse_mass: Any  # (size, block)
    step_size: Any  # (block,)


class Stats(NamedTuple):
    """What each transition did, under ArviZ's names."""

    lp: Any
    energy: Any
    acceptance_rate: Any
    step_size: Any
    n_steps: Any
    diverging: Any
    reached_max_treedepth: Any


def rotation_integrator(log_density: Callable[..., Any], _kinetic_energy: Any) -> Any:
    """Split HMC (Shahbaba, Lan, Johnson and Neal 2014), for a unit mass.

    The standard normal part of the density is a rotation, done exactly. Only the rest kicks.
    """
    value_and_grad = jax.value_and_grad(log_density)

    def step(state: Any, size: jax.Array) -> Any:
        x, p, _, gradient = state
        p += size / 2 * (gradient + x)
        x, p = jnp.cos(size) * x + jnp.sin(size) * p, jnp.cos(size) * p - jnp.sin(size) * x
        value, gradient = value_and_grad(x)
        return type(state)(x, p + size / 2 * (gradient + x), value, gradient)

    return step


@Program
def advance(
    model: Model,
    problem: Problem,
    frame: Frame,
    modes: Modes | None,
    chain: Chain,
    seed: jax.Array,
    target: jax.Array,
    *,
    kernel: Kernel,
) -> tuple[Chain, jax.Array, Stats]:
    """Run a batch. Unless ``target`` is zero, adapt the step towards that acceptance rate."""
    path_key, key = jax.random.split(jax.random.key(seed, impl="philox4x32"))
    paths = jax.random.uniform(path_key, (BATCH,), minval=PATH[0], maxval=PATH[1])
    keys = jax.random.split(key, len(chain.step_size))
    run = partial(_run, model, kernel, paths, target)

    if frame.centre.size:
        whole = run(problem, frame, modes, jax.tree.map(lambda x: x[..., 0], chain), keys[0])
        return jax.tree.map(lambda x: x[..., None], whole)

    def alone(index: jax.Array, chain: Chain, key: jax.Array) -> Any:
        mine = partial(jax.tree.map, lambda x: x[..., index, None])
        return run(
            mine(problem._replace(constants={}))._replace(constants=problem.constants),
            Frame(*frame[:3], *mine(frame[3:])),
            modes and Modes(*modes[:4], *mine(modes[4:])),
            chain,
            key,
        )

    blocks = jax.vmap(alone, in_axes=-1, out_axes=-1, axis_name="participant")
    return blocks(jnp.arange(len(keys)), chain, keys)


def _run(
    model: Model,
    kernel: Kernel,
    paths: jax.Array,
    target: jax.Array,
    problem: Problem,
    frame: Frame,
    modes: Modes | None,
    chain: Chain,
    key: jax.Array,
) -> tuple[Chain, jax.Array, Stats]:
    # Imported here because a program loaded from the cache does not need them.
    from blackjax.adaptation.step_size import dual_averaging_adaptation
    from blackjax.mcmc import hmc, nuts

    density = partial(log_density, model, problem, frame)
    start_tuning, tune, tuned = dual_averaging_adaptation(target, gamma=0.1)

    def rotate(key: jax.Array, state: Any, size: jax.Array, path: jax.Array) -> tuple[Any, ...]:
        steps = jnp.clip(jnp.ceil(path / size), 1, MAX_STEPS).astype(int)
        if not frame.centre.size:  # Participants run in lockstep, so extra steps are free.
            steps = jax.lax.pmax(steps, "participant")
        size = jnp.minimum(size, path / steps)
        unit = jnp.ones(len(chain.position))
        state, info = hmc.build_kernel(rotation_integrator)(key, state, density, size, unit, steps)
        return state, info, False

    def turn(key: jax.Array, state: Any, size: jax.Array, _path: jax.Array) -> tuple[Any, ...]:
        if modes:
            keys = jax.random.split(key, JUMPS_PER_DRAW + 1)
            terms, key = partial(log_terms, model, problem, frame), keys[-1]
            position = jax.lax.fori_loop(
                0, JUMPS_PER_DRAW, lambda i, x: jump(keys[i], x, frame, modes, terms), state.position
            )
            state = hmc.init(position, density)
        mass = chain.inverse_mass
        state, info = nuts.build_kernel()(key, state, density, size, mass, MAX_DOUBLINGS)
        return state, info, info.num_trajectory_expansions >= MAX_DOUBLINGS

    def transition(carry: tuple[Any, Any], inputs: tuple[jax.Array, jax.Array]) -> Any:
        state, tuning = carry
        size = jnp.where(target > 0, jnp.exp(tuning.log_step_size), chain.step_size)
        move = rotate if kernel == "rotation" else turn
        state, info, too_deep = move(inputs[0], state, size, inputs[1])
        stats = Stats(
            state.logdensity,
            info.energy,
            info.acceptance_rate,
            size,
            info.num_integration_steps,
            info.is_divergent,
            too_deep,
        )
        return (state, tune(tuning, info.acceptance_rate)), (state.position, stats)

    # Dual averaging pulls towards ten times its first step, which suits only a blind start.
    tuning = start_tuning(chain.step_size)._replace(mu=jnp.log(chain.step_size))
    (state, tuning), (positions, stats) = jax.lax.scan(
        transition, (hmc.HMCState(*chain[:3]), tuning), (jax.random.split(key, BATCH), paths)
    )
    step_size = jnp.where(target > 0, jnp.minimum(tuned(tuning), PATH[1]), chain.step_size)
    return Chain(*state, chain.inverse_mass, step_size), positions, stats
