"""What is compiled when, and how trials are packed."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from targets import DeltaRule, Rates, toy_data

import cogfit
from cogfit.engine import program
from cogfit.engine.cholesky import unwhiten
from cogfit.engine.program import Program
from cogfit.engine.tiles import MANY_TILES, STRIP, pack, padded, padded_width

MODEL = cogfit.GCM.preset("aggregate")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COGFIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def scaled(model, x, *, by=2):
    return by * x + len(str(model))


def test_a_refit_to_other_data_of_like_size_compiles_nothing(gaze_fit, compiles):
    trials = gaze_fit.data.tables["trials"].iloc[:-5]
    data = cogfit.read_gaze(trials.assign(looking_time=trials["looking_time"] ** 1.1))
    cogfit.fit(gaze_fit.model, data, seed=2, draws=60)
    assert not compiles


@pytest.mark.parametrize("size", [1, 5])
def test_what_is_compiled_ahead_is_what_the_sampler_runs(size, monkeypatch):
    built, build = [], Program._build
    monkeypatch.setattr(
        Program, "_build", lambda self, *rest: built.append(self.function) or build(self, *rest)
    )
    cogfit.fit(Rates(size), toy_data(np.ones((7, 3))), seed=1, draws=50)
    assert 0 < len(built) == len({*built})


def test_matrix_products_keep_full_precision_on_any_device():
    def product(model, x):
        assert "HIGHEST" in str(jax.make_jaxpr(jnp.matmul)(x, x))
        return x @ x

    x = np.random.default_rng(1).uniform(size=(256, 256)).astype(np.float32)
    np.testing.assert_allclose(Program(product)(Rates(1), x), x.astype(float) @ x, rtol=5e-6)


def test_a_program_comes_from_disk_only_for_the_same_model_settings_and_shapes(cache, compiles):
    x = np.arange(3.0)
    calls = [
        (MODEL, x, 2),
        (MODEL, x, 3),
        (MODEL, x[:2], 2),
        (cogfit.GCM.preset("individual"), x, 2),
    ]
    for model, values, by in calls * 2:
        found = Program(scaled)(model, values, by=by)
        np.testing.assert_array_equal(found, scaled(model, values, by=by))
        assert found.dtype == np.float64
    assert len(compiles) == len(list(cache.iterdir())) == 4


def test_changed_source_or_a_damaged_file_compiles_again(cache, compiles, monkeypatch):
    expected = Program(scaled)(MODEL, np.float64(1))
    next(cache.iterdir()).write_bytes(b"damaged")
    assert Program(scaled)(MODEL, np.float64(1)) == expected
    monkeypatch.setattr(program, "_installation", lambda: b"another version")
    assert Program(scaled)(MODEL, np.float64(1)) == expected
    assert len(compiles) == 3


def test_the_cache_is_bounded_optional_and_not_for_users_models(cache, monkeypatch):
    Program(scaled)(Rates(), np.float64(1))
    assert not cache.exists()
    monkeypatch.setattr(program, "MAX_STORED", 2)
    for by in range(4):
        Program(scaled)(MODEL, np.float64(1), by=by)
    assert len(list(cache.iterdir())) == 2
    for folder in ("", next(cache.iterdir()) / "not a folder"):
        monkeypatch.setenv("COGFIT_CACHE", str(folder))
        assert Program(scaled)(MODEL, np.float64(1)) == scaled(MODEL, 1)


@given(st.integers(1, 10**7))
def test_padding_wastes_under_a_quarter(size):
    assert size <= padded(size) < 1.25 * size + 1
    assert padded(padded(size)) == padded(size)
    assert size <= (width := padded_width(size)) == padded_width(width) <= padded(size)
    assert width < MANY_TILES or width % STRIP == 0


@given(st.lists(st.integers(0, 40), min_size=1, max_size=12).filter(any), st.booleans())
def test_tiles_count_every_trial_once_for_its_owner(lengths, learns):
    y = np.arange(40.0 * len(lengths)).reshape(-1, 40)
    y[np.arange(40) >= np.array(lengths)[:, None]] = np.nan
    model = DeltaRule() if learns else Rates()
    (tiles,) = pack(model, model.prepare(toy_data(y)), np.float64).tiles
    values, counted = np.asarray(tiles.trials["y"]).T, np.asarray(tiles.counted["y"]).T
    owner = np.arange(len(values)) if learns else np.asarray(tiles.owner)
    assert np.isfinite(values).all()
    np.testing.assert_array_equal(values[counted], y[~np.isnan(y)])
    np.testing.assert_array_equal(values[counted] // 40, owner[counted.nonzero()[0]])


@pytest.mark.parametrize("size", [1, 2, 5, 12])
def test_unwhitening_and_its_gradient_are_those_of_lapack(size):
    rng = np.random.default_rng(size)
    root, log_diagonal, pull, z, *weights = (
        rng.normal(size=(size, size, 3)),
        *rng.normal(size=(5, size, 3)),
    )

    def literal(matrix, diagonal, pull, z):
        lower = jnp.linalg.cholesky(precision := matrix + jnp.diag(diagonal))
        return jnp.linalg.solve(precision, pull) + jnp.linalg.solve(
            lower.T, z
        ), 1 / lower.diagonal()

    def with_gradient(function, *arrays):
        found, backward = jax.vjp(
            lambda r, d, *rest: function(jnp.einsum("ikn,jkn->ijn", r, r), jnp.exp(d), *rest),
            *arrays,
        )
        return *found, *backward(tuple(weights))

    with jax.enable_x64(True):
        ours, theirs = (
            jax.jit(partial(with_gradient, function))(root, log_diagonal, pull, z)
            for function in (unwhiten, jax.vmap(literal, -1, -1))
        )
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
