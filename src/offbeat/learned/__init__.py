"""Neural networks as methods for `detect`. They need PyTorch, but only once they are used."""

from offbeat.learned.kinds import Autoencoder, Forecaster, Gan, VariationalAutoencoder
from offbeat.learned.models import Learned, load
from offbeat.verdict import Task, Verdict

__all__ = [
    "Autoencoder",
    "Forecaster",
    "Gan",
    "Learned",
    "VariationalAutoencoder",
    "autoencoder",
    "forecaster",
    "gan",
    "load",
    "vae",
]


def autoencoder(task: Task) -> Verdict:
    """An `Autoencoder` with its default settings, trained on the series.

    Parameters
    ----------
    task
        One series or system on its grid, as `detect` passes it.

    Returns
    -------
    Verdict
        The scores, bands and events.

    Examples
    --------
    >>> import numpy as np, offbeat
    >>> len(offbeat.detect(np.random.default_rng(0).normal(size=600), method=autoencoder).points)
    600
    """
    return Autoencoder()(task)


def vae(task: Task) -> Verdict:
    """A `VariationalAutoencoder` with its default settings, trained on the series.

    Parameters
    ----------
    task
        One series or system on its grid, as `detect` passes it.

    Returns
    -------
    Verdict
        The scores, bands and events.

    Examples
    --------
    >>> import numpy as np, offbeat
    >>> len(offbeat.detect(np.random.default_rng(0).normal(size=600), method=vae).points)
    600
    """
    return VariationalAutoencoder()(task)


def gan(task: Task) -> Verdict:
    """A `Gan` with its default settings, trained on the series.

    Parameters
    ----------
    task
        One series or system on its grid, as `detect` passes it.

    Returns
    -------
    Verdict
        The scores, bands and events.

    Examples
    --------
    >>> import numpy as np, offbeat
    >>> len(offbeat.detect(np.random.default_rng(0).normal(size=600), method=gan).points)
    600
    """
    return Gan()(task)


def forecaster(task: Task) -> Verdict:
    """A `Forecaster` with its default settings, trained on the series.

    Parameters
    ----------
    task
        One series or system on its grid, as `detect` passes it.

    Returns
    -------
    Verdict
        The scores, bands and events.

    Examples
    --------
    >>> import numpy as np, offbeat
    >>> len(offbeat.detect(np.random.default_rng(0).normal(size=600), method=forecaster).points)
    600
    """
    return Forecaster()(task)
