"""The embedded relay without its threads, so that a test decides when work happens."""

import threading
import time
from collections import deque

from werkzeug.test import Client

from crcr.app.wiring import Relay
from crcr.core.errors import Unavailable
from crcr.core.settings import Settings
from crcr.storage.tables import TableName
from crcr.tasks.queues import QueueName
from crcr_cli.embedded.gateway import Gateway
from crcr_cli.embedded.platform import EmbeddedPlatform
from crcr_cli.embedded.purge import Purge
from crcr_cli.embedded.sqlite import Database
from crcr_sandbox.wire import Reply


class Breakable:
    def __init__(self, real, kind, broken):
        self._real, self._kind, self._broken = real, kind, broken

    def __getattr__(self, name):
        if self._kind in self._broken:
            raise Unavailable(f"the {self._kind} is unavailable (planned outage)")
        return getattr(self._real, name)

    def put(self, item):
        if (partition := item.key.partition.partition("#")[0]) in self._broken:
            raise Unavailable(f"writes to {partition} are throttled (planned outage)")
        self.__getattr__("put")(item)


class LaggingIndexes:
    """Index queries read a second table, which gets each write `lag()` seconds late."""

    def __init__(self, table, copy, lag):
        self._table, self._copy, self._lag = table, copy, lag
        self._late = deque()
        self._lock = threading.Lock()
        self.items_read = 0

    def __getattr__(self, name):
        return getattr(self._table, name)

    def put(self, item):
        with self._lock:
            self._table.put(item)
            self._late.append((time.time(), self._lag(), item))

    def query(self, partition, *, index=None, **options):
        with self._lock:
            # The clock may have gone back.
            while index and self._late and abs(time.time() - self._late[0][0]) >= self._late[0][1]:
                self._copy.put(self._late.popleft()[2])
        for item in (self._copy if index else self._table).query(partition, index=index, **options):
            self.items_read += 1
            yield item

    def get(self, key):
        self.items_read += 1
        return self._table.get(key)


class EmbeddedRelay:
    """It is also the relay's platform: the embedded one, with outages and lagging indexes on request."""

    def __init__(self, settings, folder):
        self.broken = set()
        self.failed_messages = 0
        self.told = []
        self._environment = dict(settings)
        self._settings = Settings(settings)
        self._database = Database(folder / "crcr.sqlite3")
        self._database.execute("PRAGMA synchronous = OFF", [])
        self._indexes = Database(":memory:")
        self.index_lag = 0
        self.seconds_running = 0  # what the purge goes by, since the test moves only the clock
        self._tables = {
            name: LaggingIndexes(self._database.table(name), self._indexes.table(name), lambda: self.index_lag)
            for name in TableName
        }
        self.restart()

    @property
    def items_read(self):
        return sum(table.items_read for table in self._tables.values())

    def restart(self):
        self._platform = EmbeddedPlatform(self._settings, self._database, time.time)
        self.secret = self._platform.secret
        self._gateway = Gateway(Relay(self._settings, self))
        self._purges = [
            Purge(each, time.time, lambda: self.seconds_running) for each in (self._database, self._indexes)
        ]

    def take_in(self, rows):
        """For a file that had them before it was opened: the copy that stands for its indexes needs them too."""
        for table, row in rows:
            self._indexes.execute(
                f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", list(row.values())
            )

    def start_counter(self, table, key, total):
        self.table(table).add(key, total, int(time.time()) + 3_600)
        # As if other processes had counted that many, and one of those now takes the calls.
        self.restart()

    def set_secret(self, name, value):
        self._environment[name] = value
        self._settings = Settings(self._environment)
        self.restart()

    def close(self):
        self._database.close()
        self._indexes.close()

    def table(self, name):
        return Breakable(self._tables[name], "store", self.broken)

    def get_many(self, addresses):
        return {
            address: Breakable(self._tables[address.table], "store", self.broken).get(address.key)
            for address in addresses
        }

    def queue(self, name):
        return Breakable(self._platform.queue(name), "queue", self.broken)

    def request(self, method, path, headers, body):
        response = Client(self._gateway, use_cookies=False).open(path, method=method, headers=dict(headers), data=body)
        return Reply(response.status_code, response.data, response.headers)

    def sweep(self):
        self._gateway.sweep()
        for purge in self._purges:
            purge()

    def evaluate(self):
        self._gateway.evaluate()

    def measure(self, measure, value):
        self._platform.measure(measure, value)

    def tell_operators(self, subject, text):
        Breakable(self._platform, "topic", self.broken).tell_operators(subject, text)
        self.told.append((subject, text))

    def work(self):
        """Gives each worker one message. False if there was none."""
        worked = False
        for name in QueueName:
            queue = self._platform.queue(name)
            if message := queue.take():
                self.failed_messages += not self._gateway.deliver(name, message)
                queue.finish(message)
                worked = True
        return worked

    def due_times(self):
        query = "SELECT due_sk FROM {} WHERE due_pk NOT LIKE '%given-up'"
        return [float(row[0]) for name in TableName for row in self._database.execute(query.format(name), [])]
