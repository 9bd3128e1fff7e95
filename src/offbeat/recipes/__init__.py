"""Methods to run in place of the default: your own `Recipe`, or a classic by name."""

from typing import TYPE_CHECKING

from offbeat._core import lazy

if TYPE_CHECKING:
    from offbeat.recipes.catalogue import live, named
    from offbeat.recipes.recipe import Recipe
    from offbeat.recipes.stream import Stream

__all__ = ["Recipe", "Stream", "live", "named"]

_HOMES = {"Recipe": "recipe", "Stream": "stream", "live": "catalogue", "named": "catalogue"}

# The command line reads `names` for its help, and must not pay for Numba to do so.
__getattr__ = lazy.exports(__name__, _HOMES)
