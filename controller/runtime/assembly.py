"""Builds the running parts of one controller: its triggers, and a runner for each of its functions."""

from collections.abc import Callable
from math import inf
from typing import Any

import msgspec
from msgspec.structs import replace

from quiesce.controller.cache.informer import Informer
from quiesce.controller.runtime.companions import Accompanied, CompanionRunner, CompanionWork, DaemonRunner
from quiesce.controller.runtime.controller import Controller
from quiesce.controller.runtime.dispatcher import Dispatcher
from quiesce.controller.runtime.environment import Environment
from quiesce.controller.runtime.locks import KeyLocks
from quiesce.controller.runtime.record import Reconcile
from quiesce.controller.runtime.runner import Runner
from quiesce.controller.runtime.triggers import Triggers
from quiesce.controller.runtime.work import RunnerSettings, Surroundings


class Assembly(msgspec.Struct):
    controller: Controller[Any]
    triggers: Triggers
    runners: list[Runner]
    """The reconciler's, and then one for each timer and daemon."""
    informers: list[Informer]
    """It works only once these are filled."""


def assemble(
    controller: Controller[Any],
    env: Environment,
    around: Surroundings,
    user_agent: Callable[[Reconcile], str] | None,
) -> Assembly:
    triggers = Triggers(controller, env.cache, env.options)
    settings = RunnerSettings(
        controller.name,
        controller.kind.group_kind,
        controller.workers or env.options.workers,
        controller.timeout,
        controller.resync,
        controller.keep_reads,
    )
    dispatcher = Dispatcher(controller, triggers, env, user_agent, controller.name)
    accompanied = Accompanied(dispatcher)
    locks = KeyLocks() if any(each.every for each in controller.companions) else None
    main = Runner(settings, accompanied if controller.companions else dispatcher, around, locks=locks)
    for companion in controller.companions:
        # A field manager of its own, or its applies and the reconciler's would remove each other's fields.
        own = replace(settings, name=f"{controller.name}/{companion.name}", keep_reads=False)
        work = CompanionWork(companion, Dispatcher(controller, triggers, env, user_agent, own.name), main)
        runner = (
            CompanionRunner(own, work, around, companion.every, locks=locks)
            if companion.every
            else DaemonRunner(replace(own, timeout=inf), work, around)
        )
        accompanied.companions.append(runner)
        main.followers.append(runner)
    triggers.connect(main)
    informers = [env.cache.on_demand(kind) for kind in controller.kinds()]
    informers += filter(None, [triggers.holders, env.cache.selection])
    for informer in informers:
        informer.pinned = True
        informer.optional |= informer.kind.gvk in controller.optional
    return Assembly(controller, triggers, [main, *main.followers], informers)
