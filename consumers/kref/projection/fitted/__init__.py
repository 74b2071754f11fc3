"""Reference points and axes chosen to keep distances true, and to stay near the last frame's."""

from kref.projection.fitted.search import Earlier, fitted_axes, fitted_references

__all__ = ["Earlier", "fitted_axes", "fitted_references"]
