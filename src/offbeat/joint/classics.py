"""Robust Mahalanobis distance and principal components: the textbook monitors, on rows as they are."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from offbeat import scale
from offbeat._core.arrays import Floats, as_floats
from offbeat._core.errors import OffbeatError
from offbeat.detector.scores.relations import check_channels
from offbeat.joint.bands import Band
from offbeat.joint.blocks import blank_rows
from offbeat.joint.plain import cross_fitted
from offbeat.joint.relations import RIDGE, Relations
from offbeat.verdict import Task, Verdict

CORE_SHARE = 0.6
"""The share of rows, the closest, on which the first estimates rest. The others may all be outliers."""
CONCENTRATIONS = 5
KEPT_QUANTILE = 0.999


class Mahalanobis:
    """Each row's distance from the bulk, in a metric that outliers cannot bend.

    The estimate is the minimum covariance determinant, by the concentration steps of Rousseeuw and Van Driessen (1999)
    and one reweighting. It starts once, from the medians, rather than from many random subsets, and adds a small ridge.
    So it is deterministic, and accepts constant, duplicated and missing channels. Cost: rows x channels².

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> rows = rng.normal(size=(1000, 1)) + 0.1 * rng.normal(size=(1000, 2))
    >>> Mahalanobis().fit(rows).distance([[1, 1], [1, -1]]).round()
    array([ 1., 12.])
    """

    _relations: Relations | None = None

    def fit(self, x: ArrayLike) -> Self:
        """Learn the centre, the scale and the correlations of the channels.

        Parameters
        ----------
        x
            A table of rows by channels.

        Returns
        -------
        Self
            This model.
        """
        self._relations = _concentrated(as_floats(x, dimensions=2))
        return self

    def distance(self, x: ArrayLike) -> Floats:
        """Each row's distance from the centre, over the channels that it has.

        Parameters
        ----------
        x
            A table of rows by channels.

        Returns
        -------
        Floats
            A distance for each row, or NaN if it has no channel.
        """
        values, z = self._standardised(x)
        return np.where(blank_rows(values), np.nan, np.sqrt(_squared_distance(z, self.relations)))

    def assess(self, values: Floats) -> tuple[Floats, list[Band]]:
        """Score rows for `detect`.

        Parameters
        ----------
        values
            A table of rows by channels.

        Returns
        -------
        tuple[Floats, list[Band]]
            The distance of each row, and the bands that the centre and the other channels set.

        Examples
        --------
        >>> rows = np.random.default_rng(0).normal(size=(100, 2))
        >>> Mahalanobis().fit(rows).assess(rows)[0].shape
        (100,)
        """
        relations = self.relations
        z, tightness = relations.standardised(values), np.diag(relations.precision)
        implied = relations.centre + relations.scale * (z - z @ relations.precision / tightness)
        return self.distance(values), [self._own(), Band(implied, relations.scale / np.sqrt(tightness))]

    @property
    def relations(self) -> Relations:
        """The robust `centre`, `scale` and `correlation` of the channels."""
        if self._relations is None:
            raise OffbeatError(f"Call fit before using this {type(self).__name__}.")
        return self._relations

    def _own(self) -> Band:
        return Band(self.relations.centre, self.relations.scale)

    def _standardised(self, x: ArrayLike) -> tuple[Floats, Floats]:
        values, fitted = as_floats(x, dimensions=2), len(self.relations.centre)
        if values.shape[1] != fitted:
            raise OffbeatError(f"x has {values.shape[1]} channel(s), but the model was fitted to {fitted}.")
        return values, self.relations.standardised(values)


class Pca(Mahalanobis):
    """That distance in two parts: T² along the leading principal components, and Q, the squared rest.

    A high T² is an extreme but coherent state; a high Q is a broken relation (Jackson and Mudholkar, 1979). The
    components are those of the robust correlations.

    Parameters
    ----------
    components
        The number of components, or the share of the variance that they keep.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> pca = Pca().fit(rng.normal(size=(1000, 1)) + 0.1 * rng.normal(size=(1000, 2)))
    >>> pca.t2([[3, 3], [1, -1]]).round(), pca.q([[3, 3], [1, -1]]).round()
    (array([10.,  0.]), array([0., 2.]))
    """

    def __init__(self, components: float = 0.9) -> None:
        if not (0 < components < 1 or (components >= 1 and float(components).is_integer())):
            raise OffbeatError(f"components must be a whole number, or a share below 1, not {components!r}.")
        self.components = components

    def fit(self, x: ArrayLike) -> Self:
        """Learn the robust correlations and their principal components.

        Parameters
        ----------
        x
            A table of rows by channels.

        Returns
        -------
        Self
            This model.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> len(Pca().fit(rng.normal(size=(1000, 1)) + 0.1 * rng.normal(size=(1000, 2))).variances)
        1
        """
        variances, axes = np.linalg.eigh(super().fit(x).relations.correlation)
        variances, axes = np.maximum(variances[::-1], RIDGE), axes[:, ::-1]
        count = int(self.components) or int(np.searchsorted(variances.cumsum(), self.components * variances.sum())) + 1
        if count > len(variances):
            raise OffbeatError(f"components is {count}, but there are only {len(variances)} channel(s).")
        self.axes, self.variances = axes[:, :count], variances[:count]
        self._unexplained = np.maximum(np.square(axes[:, count:]) @ variances[count:], RIDGE)
        return self

    def t2(self, x: ArrayLike) -> Floats:
        """Hotelling's T²: how far out each row lies along the components.

        Parameters
        ----------
        x
            A table of rows by channels.

        Returns
        -------
        Floats
            A number for each row, or NaN if it has no channel.
        """
        values, z = self._standardised(x)
        return np.where(blank_rows(values), np.nan, np.square(z @ self.axes) @ (1 / self.variances))

    def q(self, x: ArrayLike) -> Floats:
        """The squared error of each row's reconstruction, in sigmas.

        Parameters
        ----------
        x
            A table of rows by channels.

        Returns
        -------
        Floats
            A number for each row, or NaN if it has no channel.
        """
        values, z = self._standardised(x)
        return np.where(blank_rows(values), np.nan, np.square(z - z @ self.axes @ self.axes.T).sum(axis=1))

    def assess(self, values: Floats) -> tuple[Floats, list[Band]]:
        """Score rows for `detect`, by one index of T² and Q, each over its mean (after Yue and Qin, 2001).

        Parameters
        ----------
        values
            A table of rows by channels.

        Returns
        -------
        tuple[Floats, list[Band]]
            The index of each row, and the reconstruction's band.

        Examples
        --------
        >>> rows = np.random.default_rng(0).normal(size=(100, 2))
        >>> Pca().fit(rows).assess(rows)[0].shape
        (100,)
        """
        relations = self.relations
        index = self.t2(values) / len(self.variances) + self.q(values) / self._unexplained.sum()
        rebuilt = relations.centre + relations.scale * (relations.standardised(values) @ self.axes @ self.axes.T)
        return np.sqrt(index), [self._own(), Band(rebuilt, relations.scale * np.sqrt(self._unexplained))]


def mahalanobis(task: Task) -> Verdict:
    """`Mahalanobis` as a method for `detect`.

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
    >>> import offbeat
    >>> rows = np.random.default_rng(0).normal(size=(1000, 2))
    >>> rows[700, 1] += 20
    >>> offbeat.detect(rows, joint=True, method=mahalanobis).points["score"].arg_max()
    700
    """
    return cross_fitted(task, lambda rows: Mahalanobis().fit(rows))


def pca(task: Task) -> Verdict:
    """`Pca` as a method for `detect`.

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
    >>> import offbeat
    >>> rows = np.random.default_rng(0).normal(size=(1000, 2))
    >>> rows[700, 1] += 20
    >>> offbeat.detect(rows, joint=True, method=pca).points["score"].arg_max()
    700
    """
    return cross_fitted(task, lambda rows: Pca().fit(rows))


def by_medians(values: Floats) -> Relations:
    """Each channel's median and robust sigma, as if the channels were independent."""
    check_channels(values.shape[1])
    if np.count_nonzero(~blank_rows(values)) < 2:
        raise OffbeatError("x needs at least 2 rows with values.")
    centre, sigma = np.nan_to_num([(scale.median(column), scale.sigma(column)) for column in values.T]).T
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    return Relations(centre, np.where(varies, sigma, 0.0), np.eye(len(centre)), np.eye(len(centre)))


def _concentrated(values: Floats) -> Relations:
    from scipy.special import chdtri

    start = model = by_medians(values)
    values = values[~blank_rows(values)]
    # The closest rows may hold a single value of a channel that is mostly still, and make each move seem vast.
    still = np.array([not scale.mad(column) > 0 for column in values.T])
    freedom = max(np.count_nonzero(~still), 1)
    for step in range(CONCENTRATIONS + 1):
        z = model.standardised(values)
        squares = _squared_distance(z * ~still, model)
        limit = np.quantile(squares, CORE_SHARE)
        if step == CONCENTRATIONS:
            limit = max(limit, np.median(squares) / chdtri(freedom, 0.5) * chdtri(freedom, 1 - KEPT_QUANTILE))
        core = z[squares <= limit]
        sigma = np.where(still, 1.0, np.maximum(core.std(axis=0), RIDGE))
        centre = np.where(still, 0.0, core.mean(axis=0))
        core = (core - centre) / sigma * ~still
        correlation = core.T @ core / len(core)
        np.fill_diagonal(correlation, 1.0)
        precision = np.linalg.inv(correlation + RIDGE * start.correlation)
        model = replace(model, centre=model.centre + centre * model.scale, scale=model.scale * sigma)
        model = replace(model, correlation=correlation, precision=precision)
    return model


def _squared_distance(z: Floats, relations: Relations) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", z @ relations.precision, z).clip(0)
    return squares
