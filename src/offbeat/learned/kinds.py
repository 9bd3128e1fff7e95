"""The four learned models. Training costs a fixed number of batches, and scoring is linear in the rows."""

from offbeat.learned.models import Learned


class Autoencoder(Learned):
    """Squeezes each window through `latent` numbers, and scores what is lost (Sakurada and Yairi, 2014).

    Parameters
    ----------
    window, hidden, latent, epochs, seed
        As in `Learned`.

    Examples
    --------
    >>> import numpy as np
    >>> wave = np.sin(np.arange(1500) / 4) + np.random.default_rng(0).normal(0, 0.05, 1500)
    >>> model = Autoencoder(latent=3, epochs=5).fit(wave[:1000])
    >>> wave[1200] += 1
    >>> int(np.abs(model.errors(wave)).argmax())
    1200
    """

    NETWORK = "autoencoder"


class VariationalAutoencoder(Learned):
    """An autoencoder whose codes are drawn from a Gaussian in training (Kingma and Welling, 2014).

    It scores the error from the likeliest code, where An and Cho (2015) average a probability over random ones.

    Parameters
    ----------
    window, hidden, latent, epochs, seed
        As in `Learned`.

    Examples
    --------
    >>> import numpy as np
    >>> VariationalAutoencoder(epochs=1).fit(np.sin(np.arange(600) / 4)).errors(np.zeros(50)).shape
    (50,)
    """

    NETWORK = "variational"


class Gan(Learned):
    """A generator, an encoder into its codes, and a discriminator (after Schlegl and others, 2019).

    The three train together rather than in turn. The reconstruction error counts up to double in a window that the
    discriminator takes for generated.

    Parameters
    ----------
    window, hidden, latent, epochs, seed
        As in `Learned`.

    Examples
    --------
    >>> import numpy as np
    >>> Gan(epochs=1).fit(np.sin(np.arange(600) / 4)).errors(np.zeros(50)).shape
    (50,)
    """

    NETWORK = "adversarial"


class Forecaster(Learned):
    """Predicts each row from the `window - 1` before it, and scores the surprise (after Malhotra and others, 2015).

    The network is a perceptron rather than an LSTM, so it trains in seconds on a CPU.

    Parameters
    ----------
    window, hidden, latent, epochs, seed
        As in `Learned`.

    Examples
    --------
    >>> import numpy as np
    >>> Forecaster(epochs=1).fit(np.sin(np.arange(600) / 4)).errors(np.zeros(50)).shape
    (50,)
    """

    NETWORK = "forecaster"
