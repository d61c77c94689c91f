"""Runs what users wrote, such as scripts and templates, in processes that the kernel holds to limits.

The controller opens a `Pool` on a module, and that module calls `serve`. Each name is imported on first
use, so that a worker starts without asyncio.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
