"""The posteriordb models for NumPyro, with the names that ``validation.problems`` gives them."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro import sample
from numpyro.distributions import constraints


def flat(name, support=constraints.real, shape=()):
    return sample(name, dist.ImproperUniform(support, (), shape))


def normals(name, sd, size):
    return sample(name, dist.Normal(0, sd).expand([size]))


def kilpisjarvi(data):
    alpha = sample("alpha", dist.Normal(data["pmualpha"], data["psalpha"]))
    beta = sample("beta", dist.Normal(data["pmubeta"], data["psbeta"]))
    sigma = flat("sigma", constraints.positive)
    sample("y", dist.Normal(alpha + beta * data["x"], sigma), obs=data["y"])


def eight_schools(data):
    mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfCauchy(5))
    sample("y", dist.Normal(mu + tau * normals("eta", 1, 8), data["sigma"]), obs=data["y"])


def lotka_volterra(data):
    """The same fixed Runge-Kutta steps as the NumPy version, which beat an adaptive solver."""
    a, c = (sample(name, dist.TruncatedNormal(1, 0.5, low=0)) for name in "ac")
    b, d = (sample(name, dist.TruncatedNormal(0.05, 0.05, low=0)) for name in "bd")
    z_init = sample("z_init", dist.LogNormal(np.log(10), 1).expand([2]))
    sigma = sample("sigma", dist.LogNormal(-1, 1).expand([2]))
    growth, coupling = jnp.stack([a, -c]), jnp.stack([-b, d])
    per_year = 4

    def change(z):
        return (growth + coupling * z[::-1]) * z / per_year

    def advance(z, _):
        k1 = change(z)
        k2 = change(z + k1 / 2)
        k3 = change(z + k2 / 2)
        k4 = change(z + k3)
        z = z + (k1 + 2 * (k2 + k3) + k4) / 6
        return z, z

    _, path = jax.lax.scan(advance, z_init, length=per_year * data["ts"].size)
    yearly = jnp.vstack([z_init, path[per_year - 1 :: per_year]])
    log_counts = np.log(np.vstack([data["y_init"], data["y"]]))
    sample("y", dist.Normal(jnp.log(yearly), sigma), obs=log_counts)


def garch11(data):
    mu, alpha0 = flat("mu"), flat("alpha0", constraints.positive)
    alpha1 = sample("alpha1", dist.Uniform(0, 1))
    beta1 = numpyro.deterministic("beta1", (1 - alpha1) * sample("share", dist.Uniform(0, 1)))
    numpyro.factor("uniform_on_the_triangle", jnp.log1p(-alpha1))

    def advance(variance, square):
        return alpha0 + alpha1 * square + beta1 * variance, variance

    _, variances = jax.lax.scan(advance, data["sigma1"] ** 2, (data["y"] - mu) ** 2)
    sample("y", dist.Normal(mu, jnp.sqrt(variances)), obs=data["y"])


def sblrc(data):
    beta, sigma = normals("beta", 10, 5), sample("sigma", dist.HalfNormal(10))
    sample("y", dist.Normal(data["X"] @ beta, sigma), obs=data["y"])


def kidiq(data):
    school, iq = data["mom_hs"], data["mom_iq"]
    design = np.column_stack([np.ones_like(iq), school, iq, school * iq])
    beta, sigma = flat("beta", shape=(4,)), sample("sigma", dist.HalfCauchy(2.5))
    sample("y", dist.Normal(design @ beta, sigma), obs=data["kid_score"])


def gp_regr(data):
    rho = sample("rho", dist.Gamma(25, 4))
    alpha, sigma = sample("alpha", dist.HalfNormal(2)), sample("sigma", dist.HalfNormal(1))
    x = data["x"]
    signal = alpha**2 * jnp.exp(-0.5 * (np.subtract.outer(x, x) / rho) ** 2)
    sample("y", dist.MultivariateNormal(0, signal + sigma * np.eye(x.size)), obs=data["y"])


def ark(data):
    order = int(data["K"])
    lagged = np.lib.stride_tricks.sliding_window_view(data["y"][:-1], order)[:, ::-1]
    mean = sample("alpha", dist.Normal(0, 10)) + lagged @ normals("beta", 10, order)
    sample("y", dist.Normal(mean, sample("sigma", dist.HalfCauchy(2.5))), obs=data["y"][order:])


MODELS = {
    model.__name__: model
    for model in (kilpisjarvi, eight_schools, lotka_volterra, garch11, sblrc, kidiq, gp_regr, ark)
}
