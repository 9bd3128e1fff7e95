"""The features that the sweep times, a module for each part of the product."""
