"""The learned methods: what happens around a network, from scaling its input to saving it."""

import copy
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core import lazy
from offbeat._core.arrays import Floats, as_floats
from offbeat._core.errors import OffbeatError
from offbeat._core.files import PathLike
from offbeat._core.smoothing import bridged, moving_mean
from offbeat._core.state import State
from offbeat.joint.bands import Band, Excerpt
from offbeat.joint.blocks import block_scale, typical
from offbeat.joint.findings import verdict
from offbeat.joint.folds import normal_rows
from offbeat.joint.plain import Errors
from offbeat.joint.rarity import Rarity
from offbeat.joint.relations import Relations
from offbeat.joint.tail import Tail
from offbeat.verdict import Task, Verdict

if TYPE_CHECKING:
    from offbeat.learned.networks import Network

TAUGHT_SHARE, STOPPING_SHARE = 0.55, 0.15
"""Of the normal rows, in time order. The rest, which training never sees, are for calibration."""
FEWEST_WINDOWS = 16
SMOOTHING_REACH = 4
"""A row's evidence takes in this many rows on each side."""
LEAST_ERROR = 0.02
"""In sigmas of the channel: a network that fits more closely than this is not held to it."""
FIRST_ERROR = 30.0
"""The most that a channel counts for if it has never moved, and so has no usual error."""
LARGEST_ERROR = 1e6
"""Larger squares would leave rounding errors behind in a running mean."""
_PER_CHANNEL = ("centre", "scale", "bias", "spread")
_UNCALIBRATED = Rarity(0.0, 1.0, Tail(0.0, 0.0, 1.0))


@dataclass
class _Learning:
    """All that fitting yields."""

    network: "Network"
    centre: Floats
    scale: Floats
    bias: Floats
    spread: Floats
    """Of each channel's errors on rows that the network was not taught, in its own unit."""
    rarity: Rarity
    channels: tuple[str, ...]
    history: list[float]


@dataclass
class Learned:
    """A network as a method for `detect`. Unless it has been fitted, it learns afresh from each series.

    It then learns from the reference rows or, without any, from the whole series.

    Parameters
    ----------
    window
        The rows seen at once. Fitting needs 16 times as many.
    hidden
        The width of the hidden layers.
    latent
        The width of the narrowest layer.
    epochs
        The most epochs, each of 50 batches of 64 windows.
    seed
        Decides all randomness. PyTorch's global generator is left alone.

    Examples
    --------
    >>> import tempfile
    >>> from offbeat.learned import Autoencoder
    >>> wave = np.sin(np.arange(600) / 4) + np.random.default_rng(0).normal(0, 0.05, 600)
    >>> model = Autoencoder(epochs=1).fit(wave)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/wave.model")
    >>> model.errors(wave).shape
    (600,)
    """

    window: int = 16
    hidden: int = 64
    latent: int = 8
    epochs: int = 40
    seed: int = 0
    _learning: _Learning | None = field(default=None, init=False, repr=False, compare=False)

    NETWORK: ClassVar[str]

    def __post_init__(self) -> None:
        for name, least in {"window": 2, "hidden": 1, "latent": 1, "epochs": 1, "seed": 0}.items():
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < least:
                raise OffbeatError(f"{name} must be a whole number, at least {least}, not {value!r}.")
            setattr(self, name, int(value))

    def fit(self, x: ArrayLike) -> Self:
        """Train the network.

        Parameters
        ----------
        x
            Mostly normal rows in time order: one series, or a table of rows by channels.

        Returns
        -------
        Self
            This model, which `detect` now uses as it is.
        """
        return self._fit(Task(as_floats(x, dimensions=2), 0.0, channels=tuple(map(str, getattr(x, "columns", ())))))

    def errors(self, x: ArrayLike) -> Floats:
        """Each value less what the network expected, in usual errors of its channel.

        Parameters
        ----------
        x
            Rows with the channels that it was fitted to.

        Returns
        -------
        Floats
            An array of the same shape. NaN where the value or its expected value is unknown.
        """
        values = as_floats(x, dimensions=2)
        band, _ = self._assess(values)
        return np.where(np.isnan(values - band.expected), np.nan, band.sigmas(values)).reshape(np.shape(x))

    @property
    def history(self) -> list[float]:
        """The error on the held-out rows after each epoch."""
        return self._learnt.history

    def __call__(self, task: Task) -> Verdict:
        if self._learning is None:
            return copy.copy(self)._fit(task)(task)
        values = task.values.reshape(len(task.values), -1)
        if task.channels and self._learnt.channels not in ((), task.channels):
            raise OffbeatError(
                f"The model was fitted to the channels {', '.join(self._learnt.channels)}, in that order."
            )
        band, evidence = self._assess(values)
        return verdict(task, self._learnt.rarity.score(evidence), Errors(Excerpt(values, band), self.window))

    def save(self, path: PathLike) -> None:
        """Write the settings as JSON and the weights as plain arrays, for `load`.

        Parameters
        ----------
        path
            The file to write.
        """
        learnt = self._learnt
        settings = asdict(replace(self))
        del settings["_learning"]
        facts: dict[str, object] = {"model": type(self).__name__, "settings": settings, "channels": learnt.channels}
        facts |= {"rarity": learnt.rarity, "history": learnt.history}
        arrays = {f"weights.{name}": weights.cpu().numpy() for name, weights in learnt.network.state_dict().items()}
        State(facts, arrays | {name: getattr(learnt, name) for name in _PER_CHANNEL}).save(path)

    @property
    def _learnt(self) -> _Learning:
        if self._learning is None:
            raise OffbeatError(f"Call fit before using this {type(self).__name__}.")
        return self._learning

    def _network(self, channels: int) -> "Network":
        lazy.require("deep", "torch", purpose="use the learned models")
        from offbeat.learned import networks

        return networks.build(self.NETWORK, self.seed, self.window, channels, self.hidden, self.latent)

    def _fit(self, task: Task) -> Self:
        values = task.values.reshape(len(task.values), -1)
        network = self._network(values.shape[1])
        from offbeat.learned.training import train

        values = values[normal_rows(task, FEWEST_WINDOWS * self.window)]
        taught, stopping = (round(share * len(values)) for share in (TAUGHT_SHARE, TAUGHT_SHARE + STOPPING_SHARE))
        units, zeros = Relations.independent(values[:stopping]), np.zeros(values.shape[1])
        learnt = _Learning(network, units.centre, units.scale, zeros, zeros, _UNCALIBRATED, task.channels, [])
        z = _sigmas(values[:stopping], learnt)
        learnt.history = train(network, z[:taught], z[taught:], self.window, self.epochs)
        self._learning = learnt
        held_out = values[taught - self.window :]
        errors = (held_out - self._assess(held_out)[0].expected)[self.window :] / np.where(units.scale, units.scale, 1)
        bias = typical(errors)
        learnt.bias = bias * units.scale
        learnt.spread = np.maximum(block_scale(errors - bias, ~np.isnan(errors)), LEAST_ERROR) * units.scale
        learnt.rarity = Rarity.fit(self._assess(held_out)[1][self.window + stopping - taught :])
        return self

    def _assess(self, values: Floats) -> tuple[Band, Floats]:
        """The band of every value, and each row's evidence: the root mean square of the errors around it."""
        learnt = self._learnt
        if values.shape[1] != len(learnt.centre) or len(values) < self.window:
            raise OffbeatError(
                f"The model needs at least {self.window} rows of {len(learnt.centre)} channel(s), "
                f"not {len(values):,} of {values.shape[1]}."
            )
        from offbeat.learned.training import predict

        z, suspicion = predict(learnt.network, _sigmas(values, learnt), self.window)
        band = Band(learnt.centre + learnt.bias + z * learnt.scale, np.broadcast_to(learnt.spread, values.shape))
        squares = np.square(band.sigmas(values).clip(-LARGEST_ERROR, LARGEST_ERROR))
        squares[:, learnt.scale == 0] = squares[:, learnt.scale == 0].clip(max=FIRST_ERROR**2)
        counts = np.count_nonzero(~np.isnan(values - band.expected), axis=1)
        energy = suspicion * squares.sum(axis=1) / np.where(counts, counts, np.nan)
        return band, np.where(counts, np.sqrt(moving_mean(energy, SMOOTHING_REACH).clip(0)), np.nan)


def load(path: PathLike) -> Learned:
    """Read a model that `save` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    Learned
        The fitted model, of the class that was saved.

    Examples
    --------
    >>> import tempfile
    >>> from offbeat.learned import Autoencoder
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Autoencoder(epochs=1).fit(np.sin(np.arange(600) / 4)).save(f"{folder}/wave.model")
    ...     load(f"{folder}/wave.model").epochs
    1
    """
    facts, arrays = State.load(path)
    try:
        kinds = {kind.__name__: kind for kind in Learned.__subclasses__()}
        model = kinds[facts["model"]](**facts["settings"])
        network = model._network(len(arrays["centre"]))
        network.restore({name.removeprefix("weights."): arrays[name] for name in arrays if name not in _PER_CHANNEL})
        middle, spread, tail = facts["rarity"]
        centre, scale, bias, spreads = (arrays[name] for name in _PER_CHANNEL)
        rarity, channels = Rarity(middle, spread, Tail(*tail)), tuple(facts["channels"])
        model._learning = _Learning(network, centre, scale, bias, spreads, rarity, channels, facts["history"])
    except (KeyError, TypeError, RuntimeError):
        raise OffbeatError(f"{path} does not hold a learned model.") from None
    return model


def _sigmas(values: Floats, learnt: _Learning) -> Floats:
    """The network's input: straight lines across missing values, and zero for a channel that is still or absent."""
    z = (values - learnt.centre) / np.where(learnt.scale > 0, learnt.scale, np.inf)
    return np.column_stack([bridged(column) for column in z.T]).clip(-LARGEST_ERROR, LARGEST_ERROR)
