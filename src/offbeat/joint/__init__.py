"""Several channels as one system: the textbook methods, and a socket for outlier detectors."""

from offbeat.joint.classics import Mahalanobis, Pca, mahalanobis, pca
from offbeat.joint.windows import OnWindows

__all__ = ["Mahalanobis", "OnWindows", "Pca", "mahalanobis", "pca"]
