"""TCP proxies that can lose the reply to a request which the server has carried out."""

import struct

from tests.support.proxy import Proxy


def kafka_request(api_key):
    return lambda data: data[4:6] == struct.pack(">h", api_key)


def redis_write(word):
    return lambda data: b"EVALSHA" in data[:30] and word in data


class LossyProxy(Proxy):
    """While `loses(request)` holds, the connection is cut where it would have been answered."""

    def __init__(self, target, port=None):
        self.loses, self.lost, self._doomed = None, 0, set()
        super().__init__(target, port)

    def passes(self, data, client, is_reply):
        if is_reply and client in self._doomed:
            self._doomed.remove(client)
            self.lost += 1
            return False
        if not is_reply and (loses := self.loses) and loses(data):
            self._doomed.add(client)
        return True
