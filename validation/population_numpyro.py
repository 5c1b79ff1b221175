"""The hierarchy of ``population_truth`` for NumPyro's NUTS. Needs the bench extra."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions as dist
from numpyro import infer

from validation.population_truth import of_the_truths, to_probits
from validation.surveys import HIGH, LOW, WAVELENGTHS, dust


def hierarchy(y, weights, centred):
    def each(name, distribution):
        return numpyro.sample(name, distribution.expand([len(y)]))

    mean = numpyro.sample("mean", dist.Normal(0, 1).expand([2]))
    sd = numpyro.sample("sd", dist.HalfNormal(1).expand([2]))
    correlation = numpyro.sample("correlation", dist.Uniform(-1, 1))
    log_flux = each("log_flux", dist.Uniform(LOW[0], HIGH[0]))
    left = jnp.sqrt(1 - correlation**2)
    if centred:
        first = each("first", dist.Normal(mean[0], sd[0]))
        expected = mean[1] + correlation * sd[1] / sd[0] * (first - mean[0])
        second = each("second", dist.Normal(expected, left * sd[1]))
    else:
        one, two = each("first", dist.Normal()), each("second", dist.Normal())
        first, second = mean[0] + sd[0] * one, mean[1] + sd[1] * (correlation * one + left * two)
    T = LOW[1] + (HIGH[1] - LOW[1]) * jax.scipy.special.ndtr(first)
    beta = LOW[2] + (HIGH[2] - LOW[2]) * jax.scipy.special.ndtr(second)
    residuals = (dust(WAVELENGTHS[:, None], log_flux, T, beta, xp=jnp) - y.T) * weights.T
    numpyro.factor("data", -0.5 * jnp.sum(residuals * residuals))


def nuts(survey, centred, warm_up, target_accept, seed):
    """A step from a state to the next and its hyperparameters (1, 5), and a state at the truth.

    The kernel ends its own warm-up after ``warm_up`` steps.
    """
    mean, sd, (correlation,) = np.split(of_the_truths(survey), [2, 4])
    probits = to_probits(survey.truth[:, 1:])
    first, second = (probits if centred else (probits - mean) / sd).T
    if not centred:
        second = (second - correlation * first) / np.sqrt(1 - correlation**2)
    start = {"mean": mean, "sd": sd, "correlation": correlation, "first": first, "second": second}
    strategy = infer.init_to_value(values=start | {"log_flux": survey.truth[:, 0]})
    kernel = infer.NUTS(hierarchy, target_accept_prob=target_accept, init_strategy=strategy)
    data = survey.y, 1 / survey.errors, centred

    def step(state):
        state = kernel.sample(state, data, {})
        free = state.z
        hyper = [free["mean"], jnp.exp(free["sd"]), jnp.tanh(free["correlation"] / 2)]
        return state, jnp.hstack(hyper)[None]

    return step, kernel.init(jax.random.key(seed), warm_up, None, data, {})


def long_run(survey, seed, warm_up=1000, draws=20_000):
    """Hyperparameters (1, draws, 5) from one non-centred chain."""
    with jax.enable_x64():
        step, state = nuts(survey, False, warm_up, 0.97, seed)
        _, found = jax.lax.scan(lambda state, _: step(state), state, length=warm_up + draws)
        return np.asarray(found[warm_up:]).swapaxes(0, 1)
