"""The built-in kinds, typed: `from quiesce.controller.models import apps_v1, core_v1`.

There is a module for each stable group and version. `make models` writes them all.
"""
