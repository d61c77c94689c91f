"""Objects, kinds, selectors and units: all that can be known with no server."""
