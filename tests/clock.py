"""A clock that moves only when it is told to."""

from dataclasses import dataclass

from quiesce.queues import Clock


@dataclass
class Timer:
    at: float
    callback: object

    def cancel(self):
        self.callback = None


class SteppedClock(Clock):
    def __init__(self):
        self.time = 0.0
        self.timers = []
        self.now = lambda: self.time

    def call_later(self, delay, callback):
        self.timers.append(Timer(self.time + delay, callback))
        return self.timers[-1]

    def step(self, seconds):
        self.time += seconds
        while due := [timer for timer in self.timers if timer.at <= self.time]:
            self.timers.remove(due[0])
            if due[0].callback:
                due[0].callback()
