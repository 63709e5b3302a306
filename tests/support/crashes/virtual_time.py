"""An event loop on which nothing waits and nothing runs beside it, so a seed replays exactly."""

import asyncio
import selectors


class _Skipping(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "Every task waits, and nothing is due."
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._skipping = _Skipping()
        super().__init__(self._skipping)

    def time(self):
        return self._skipping.now

    def run_in_executor(self, executor, func, *args):
        future = self.create_future()

        def work():
            try:
                if not future.done():
                    future.set_result(func(*args))
            except Exception as error:
                future.set_exception(error)

        self.call_soon(work)
        return future


class InlineThread:
    def __init__(self, target, **_):
        self.start = target
