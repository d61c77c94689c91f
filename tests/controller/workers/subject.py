"""A worker for the tests of the pool."""

import os

from quiesce.controller.workers import serve


def work(job, worker):
    match job:
        case "spin":
            while True:
                pass
        case "grow":
            return len(bytearray(1 << 30))
        case "crash":
            os._exit(7)
        case "ask":
            return worker.ask(1) + worker.ask(2)
    return os.getpid()


if __name__ == "__main__":
    serve(str, work)
