"""A TCP proxy to Redis that can lose the reply to a script which Redis has run."""

import random

from tests.support.proxy import Proxy


class LossyProxy(Proxy):
    """Set `loss` to the share of scripts whose connection is cut instead of answered."""

    def __init__(self, redis_port, seed):
        self.loss = 0.0
        self.lost = 0
        self._draw, self._doomed = random.Random(seed), set()
        super().__init__(redis_port)

    def passes(self, data, client, is_reply):
        if is_reply and client in self._doomed:
            self.lost += 1
            return False
        if not is_reply and b"EVALSHA" in data[:30] and self._draw.random() < self.loss:
            self._doomed.add(client)
        return True
