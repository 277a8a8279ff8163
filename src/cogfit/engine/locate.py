"""Find a frame, by fitting a normal to each participant and to the shared parameters in turn.

Gradients are probed a posterior's width apart, not differentiated at a point: divided differences
(Norgaard, Poulsen and Ravn 2000). That centres the frame on the mean instead of the mode, gives
the skew for nothing, is not misled by kinks, and needs no second derivative compiled.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cogfit.cores import in_parallel
from cogfit.engine import density
from cogfit.engine.frame import Frame, evaluate_each
from cogfit.engine.parameters import normal_form
from cogfit.engine.program import Program, on_device
from cogfit.engine.tiles import Problem
from cogfit.model import Model, Values

RADIUS = np.sqrt(3)  # The Gauss-Hermite rule of three points.
MAX_ROUNDS = 40
NEAR = 4.0
SETTLED = 0.25
FIRST_WIDTH = 0.1
SKEW_PER_THIRD_DERIVATIVE = 0.8
MAX_SKEW = 0.7
MAX_TILT = 2.0
MAX_PRECISION = 1e24
WIDTH_CHANGE = (1e-2, 1e4)
"""The least and the most that one round may multiply a precision by."""

type Probe = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Normals(NamedTuple):
    """Independent blocks of parameters, each close to ``centre + root @ bend(standard normal)``."""

    centre: np.ndarray  # (block, size)
    root: np.ndarray  # (block, size, size), upper triangular
    skew: np.ndarray  # (block, size)

    def standardise(self, points: np.ndarray) -> np.ndarray:
        """How many SDs from the centre each block's point lies, along each axis."""
        return np.linalg.solve(self.root, (points - self.centre)[..., None])[..., 0]

    def point(self, standard: np.ndarray) -> np.ndarray:
        """The inverse of ``standardise``."""
        return self.centre + np.matvec(self.root, standard)

    def relative_to(self, other: "Normals") -> "Normals":
        """These normals in the coordinates that make the others standard."""
        root = np.linalg.solve(other.root, self.root)
        return Normals(other.standardise(self.centre), root, self.skew)

    def distance(self, other: "Normals") -> np.ndarray:
        """For each block, the most SDs that the other's centre lies from this one's."""
        return np.abs(self.standardise(other.centre)).max(axis=1, initial=0)

    @property
    def log_volume(self) -> np.ndarray:
        return np.linalg.slogdet(self.root).logabsdet


class Pace:
    """The share of its Newton step that each block takes: halved when it swings to and fro.

    No step is longer than ``reach`` prior SDs, which doubles each round.
    """

    def __init__(self, blocks: int, reach: float = np.inf) -> None:
        self.reach = reach
        self.rate, self.moved = np.ones(blocks), np.zeros(blocks)
        self.last: Any = np.zeros((blocks, 1))

    def update(self, wanted: np.ndarray) -> np.ndarray:
        """The shares, given the change that each block wants, in SDs."""
        reversed_by = -(wanted * self.last).sum(axis=1) / np.square(self.last).sum(axis=1)
        size = np.abs(wanted).max(axis=1)
        swings = (reversed_by > 0.4) & (size < NEAR)
        self.rate = np.where(swings, self.rate / 2, np.minimum(1.2 * self.rate, 1))
        self.reach *= 2
        self.last, self.moved = wanted, self.rate * size
        return self.rate


class Approximation(NamedTuple):
    """A frame, the normals that it was built from, and a rough log of the mass around it."""

    frame: Frame
    shared: Normals
    own: Normals
    log_mass: float


@Program
def prior_form(model: Model, constants: Values) -> Any:
    """The priors as normals on the unconstrained scale."""
    return normal_form(model.shared(constants))


class Population(NamedTuple):
    """Normals with a row for each participant. ``root`` is upper triangular."""

    mean: Any
    sd: Any
    root: Any

    @property
    def precision(self) -> np.ndarray:
        inverse = np.linalg.inv(self.root)
        return inverse.mT @ inverse


@Program
def population_form(model: Model, problem: Problem, g: jax.Array) -> Population:
    """The population at ``g``."""
    shared, _ = density.shared_values(model, problem, g)
    mean, sd, unmix = density.population_form(model, problem, shared, problem.covariates)
    root: Any = sd.T[..., None] * jnp.eye(len(sd))
    if unmix is not None:
        half = jnp.moveaxis(unmix, -1, 0)
        root = root @ jnp.linalg.inv(jnp.linalg.cholesky(half.mT @ half)).mT
    return Population(mean.T, sd.T, root)


@Program
def probe_participants(model: Model, problem: Problem, g: jax.Array, u: jax.Array) -> Any:
    """Each participant's log density and its gradient in their ``u``.

    After that gradient comes the one in ``g``, less what the population's normal form explains.
    """

    def terms(u: jax.Array, copies: jax.Array) -> tuple[jax.Array, jax.Array]:
        shared, _ = density.each(lambda g: density.shared_values(model, problem, g))(copies)
        given: tuple[Values, Values] = ({}, {**problem.covariates, **shared})
        z = density.population_form(model, problem, *given).standardise(jax.lax.stop_gradient(u))
        form = -0.5 * jnp.square(z).sum(axis=0)
        total = density.participant_terms(model, problem, *given, u)
        return (total - form).sum(), total

    copies = jnp.broadcast_to(g[:, None], (len(g), len(u)))
    gradients, total = jax.grad(terms, argnums=(0, 1), has_aux=True)(u.T, copies)
    return total, jnp.concatenate(gradients).T


def count_parameters(model: Model, problem: Problem) -> int:
    """The number of free parameters, shared and own."""
    g, _ = prior_form(model, problem.constants)
    return g.size + population_form(model, problem, g)[0][np.asarray(problem.real)].size


def refine(model: Model, problem: Problem, g: np.ndarray, u: np.ndarray) -> Approximation:
    """The approximation reached from a start, where ``u`` has a row for each participant."""
    prior_sd = prior_form(model, problem.constants)[1][None]
    people = population_form(model, problem, g)
    shared = independent(g[None], FIRST_WIDTH * prior_sd)
    own = Normals(u, FIRST_WIDTH * people.root, 0 * u)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], size=u.size)
    shared_pace, own_pace = Pace(1, reach=1), Pace(len(u))
    for _ in range(MAX_ROUNDS):
        own, slopes, _ = _improve(_participants(model, problem, g), own, people.root, own_pace)
        frame = _frame(g, own, people, slopes)
        marginal = _marginal(model, problem, frame, signs)
        shared, _, value = _improve(marginal, shared, _diagonal(prior_sd), shared_pace)

        g = shared.centre[0]
        people = population_form(model, problem, g)
        own = participants_given(model, problem, frame, g)
        frame = frame._replace(
            centre=g,
            root=shared.root[0],
            shared_skew=shared.skew[0],
            pull=frame.pull - frame.coupling @ (g - frame.centre),
        )
        if max(shared_pace.moved[0], own_pace.moved[np.asarray(problem.real)].max()) < SETTLED:
            break
    return Approximation(frame, shared, own, float(value[0] + shared.log_volume[0]))


def locate_people(model: Model, problem: Problem, g: np.ndarray) -> tuple[Frame, Normals]:
    """The frame and its normals where the shared parameters are given."""
    people = population_form(model, problem, g)
    own, pace = (
        Normals(people.mean, FIRST_WIDTH * people.root, 0 * people.mean),
        Pace(len(people.mean), 1),
    )
    with np.errstate(all="ignore"):
        for _ in range(MAX_ROUNDS):
            own, slopes, _ = _improve(_participants(model, problem, g), own, people.root, pace)
            if pace.moved[np.asarray(problem.real)].max() < SETTLED:
                break
    frame = _frame(g, own, people, slopes)
    return frame, participants_given(model, problem, frame, g)


def _frame(g: np.ndarray, own: Normals, people: Population, slopes: np.ndarray) -> Frame:
    # Nobody is wider than the population, so that the frame holds for any population.
    inverse, back = np.linalg.solve(own.root, people.root), np.linalg.inv(people.root)
    precision = back.mT @ _clip(inverse.mT @ inverse, 1, MAX_PRECISION) @ back
    pull = np.matvec(precision, own.centre) - np.matvec(people.precision, people.mean)
    return Frame(
        centre=g,
        root=np.eye(len(g)),
        shared_skew=np.zeros(len(g)),
        curvature=_people_last(precision - people.precision),
        pull=_people_last(pull),
        coupling=-slopes[:, own.centre.shape[1] :].transpose(2, 0, 1).astype(np.float32),
        own_skew=_people_last(own.skew),
    )


def participants_given(model: Model, problem: Problem, frame: Frame, g: np.ndarray) -> Normals:
    """The frame's normal for each participant at ``g``."""
    people = population_form(model, problem, g)
    pull = (frame.pull - frame.coupling @ (g - frame.centre)).T
    pull += np.matvec(people.precision, people.mean)
    relative = people.root.mT @ np.moveaxis(frame.curvature, -1, 0) @ people.root
    root = people.root @ _root(_clip(relative + np.eye(len(frame.pull)), 1, MAX_PRECISION))
    return Normals(np.matvec(root @ root.mT, pull), root, frame.own_skew.T)


def _marginal(model: Model, problem: Problem, frame: Frame, signs: np.ndarray) -> Probe:
    """Roughly the log marginal: the mean of two opposite points, an SD out in each ``z``."""
    centre, frame = frame.centre, on_device(frame)

    def probe(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        xs = np.array([np.append(g - centre, z) for g in points[:, 0] for z in (signs, -signs)])
        shared, own, gradient = evaluate_each(model, problem, frame, xs)
        rows = np.c_[shared + own.sum(axis=1), gradient[:, : len(centre)]]
        rows = (rows[::2] + rows[1::2]) / 2
        return rows[:, :1], rows[:, None, 1:]

    return probe


def _participants(model: Model, problem: Problem, g: np.ndarray) -> Probe:
    def probe(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, gradients = zip(
            *(probe_participants(model, problem, g, u) for u in points), strict=True
        )
        return np.stack(values), np.stack(gradients)

    return probe


def _improve(
    probe: Probe, normals: Normals, widest: np.ndarray, pace: Pace
) -> tuple[Normals, np.ndarray, np.ndarray]:
    """One Newton step for every block, none left wider than the roots in ``widest``.

    For each of some points, ``probe`` gives a value and a gradient per block, and may append more
    to the gradient. Returns the new normals,
    the derivatives of all that ``probe`` gave, and the values reached.
    """
    centre, root, _ = normals
    size = centre.shape[1]
    (value,), (middle,) = probe(centre[None])
    if size == 0:
        return normals, np.zeros((*middle.shape, 0)), value

    @np.errstate(all="ignore")
    def along_each_axis(reach: float) -> np.ndarray:
        return np.moveaxis(probe(centre + reach * np.moveaxis(root, -1, 0))[1], 0, -1)

    up, down = in_parallel(along_each_axis, (RADIUS, -RADIUS))
    bends = (up + down - 2 * middle[..., None])[:, :size] / RADIUS**2
    slopes = (up - down) / (2 * RADIUS) @ np.linalg.inv(root)
    # A block whose probes overflowed stays where it is, and probes closer next time.
    sound = np.isfinite(slopes).all(axis=(1, 2)) & np.isfinite(bends).all(axis=(1, 2))
    sound &= np.isfinite(middle).all(axis=1)
    bends[~sound], slopes[~sound] = 0, 0
    gradient = np.where(sound[:, None], middle[:, :size], 0)

    # In the old normal's coordinates, where a wild probe can be kept from doing lasting harm.
    # An upward curve counts by its size, lest the next probes lie far outside a sharp posterior.
    whitened = _clip(-root.mT @ slopes[:, :size] @ root, *WIDTH_CHANGE, mirror=True)
    inverse = np.linalg.solve(root, widest)
    whitened[~sound] = np.eye(size) / FIRST_WIDTH**2
    new_root = widest @ _root(_clip(inverse.mT @ whitened @ inverse, 1, MAX_PRECISION))

    # The gradient averaged over the normal vanishes at its mean. The tilt is what averaging adds.
    tilt = bends.sum(axis=-1) / 2
    tilt /= np.fmax(np.abs(np.vecmat(tilt, root)).max(axis=1, keepdims=True) / MAX_TILT, 1)
    step = np.matvec(new_root @ new_root.mT, gradient + tilt)
    step /= np.fmax(np.abs(np.linalg.solve(widest, step[..., None])).max(axis=1) / pace.reach, 1)
    rate = pace.update(_change(normals, Normals(centre + step, new_root, normals.skew)))[:, None]
    centre, value = _line_search(probe, centre, value, rate * step, tilt)
    new_root = (1 - rate[..., None]) * root + rate[..., None] * new_root
    third = np.einsum("bik,bik->bk", root, bends)
    skew = np.clip(SKEW_PER_THIRD_DERIVATIVE * third, -MAX_SKEW, MAX_SKEW)
    return Normals(centre, new_root, skew), slopes, value


def _line_search(
    probe: Probe, centre: np.ndarray, value: np.ndarray, step: np.ndarray, tilt: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Shorten each block's step until it loses no height on the tilted density."""
    for _ in range(20):
        (reached,), _ = probe((centre + step)[None])
        good = reached + np.vecdot(tilt, step) >= value - 0.05
        if good.all():
            break
        step = np.where(good[:, None], step, step / 3)
    return centre + np.where(good[:, None], step, 0), np.where(good, reached, value)


def _change(before: Normals, after: Normals) -> np.ndarray:
    """For each block, the shift of its centre in SDs, then the log growth of its variances."""
    variances = [np.square(normals.root).sum(axis=-1) for normals in (before, after)]
    return np.hstack([-after.standardise(before.centre), np.log(variances[1] / variances[0])])


def independent(centre: np.ndarray, sd: np.ndarray) -> Normals:
    """Normals with no correlation and no skew."""
    return Normals(centre, _diagonal(sd), np.zeros_like(centre))


def _clip(matrices: np.ndarray, least: float, most: float, mirror: bool = False) -> np.ndarray:
    """The nearest symmetric matrices with eigenvalues in a range, and not too far apart."""
    levels, axes = np.linalg.eigh((matrices + matrices.mT) / 2)
    levels = np.clip(np.abs(levels) if mirror else levels, least, most)
    return (
        axes * np.fmax(levels, levels.max(axis=1, keepdims=True, initial=0) * 1e-12)[:, None]
    ) @ axes.mT


def _root(precision: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.linalg.cholesky(precision)).mT


def _diagonal(rows: np.ndarray) -> np.ndarray:
    return rows[..., None] * np.eye(rows.shape[-1])


def _people_last(blocks: np.ndarray) -> np.ndarray:
    return np.moveaxis(blocks, 0, -1)
