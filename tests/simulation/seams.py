"""The relay's platform: tables in memory and queues on the agenda, each behind the faults."""

from collections import deque
from contextlib import suppress
from functools import partial

from crcr.core.errors import Unavailable
from crcr.storage.tables import Conflict, Index, Item, TableName
from tests.simulation.faults import Fault, Moment
from tests.simulation.memory_table import MemoryTable

LONGEST_INDEX_LAG = 10
STATISTICS = ("outcomes#", "ledger-", "pulses")


class FaultyTable:
    """Its indexes get the writes in order, and sometimes late."""

    def __init__(self, outside, agenda, chance):
        self._table = MemoryTable()
        self._outside, self._agenda, self._chance = outside, agenda, chance
        self._unindexed = deque()
        self._due_partitions = set()  # that have ever had an entry
        self.due_times = {}

    def get(self, key):
        return self._read(f"get {key.partition} {key.sort}", partial(self._table.get, key))

    def put(self, item):
        if self._outside.refuses_statistics and item.key.partition.startswith(STATISTICS):
            self._outside.strike("a write of statistics fails", item.key.partition)
            raise Unavailable("the store is unavailable (throttled)")
        self._write(f"put {item.key.partition} {item.key.sort}", partial(self._put, item))

    def add(self, key, amount, expires_at):
        return self._write(f"add {key.partition}", partial(self._table.add, key, amount, expires_at))

    def query(self, partition, **options):
        if options.get("index") is Index.DUE and partition not in self._due_partitions:
            # Most of a sweep's calls are these, and one that fails does no more harm than the next would.
            return
        yield from self._read(f"query {partition}", partial(self._query, partition, options))

    def purge_expired(self, before):
        for key in self._table.purge_expired(before):
            self.due_times.pop(key, None)
            self._unindexed.append((self._agenda.now, Item(key)))

    def _read(self, what, read):
        def work(fault):
            if fault is Fault.THROTTLED:
                raise Unavailable("the store is unavailable (throttled)")
            return read()

        return self._outside.call(Moment.STORE_READ, what, work)

    def _write(self, what, write):
        def work(fault):
            if fault is Fault.THROTTLED:
                raise Unavailable("the store is unavailable (throttled)")
            if fault in (Fault.WRITE_UNANSWERED, Fault.WRITE_REPEATED):
                with suppress(Conflict):
                    write()
            if fault is Fault.WRITE_UNANSWERED:
                raise Unavailable("the store is unavailable (timed out)")
            # AWS's client repeats a write whose answer is lost, and a conditional one then conflicts with itself.
            return write()

        return self._outside.call(Moment.STORE_WRITE, what, work)

    def _put(self, item):
        self._table.put(item)
        self.due_times.pop(item.key, None)
        if item.due and not item.due.partition.endswith("given-up"):
            self.due_times[item.key] = float(item.due.sort)
        if item.due:
            self._due_partitions.add(item.due.partition)
            # As every new job, event, downgrade and waiver is.
            self._outside.invocation.stored_work = True
        lags = (item.due or item.listing) and self._outside.fault_at(Moment.INDEXING, item.key.partition)
        self._unindexed.append((self._agenda.now + (self._chance.uniform(0, LONGEST_INDEX_LAG) if lags else 0), item))

    def _query(self, partition, options):
        while self._unindexed and self._unindexed[0][0] <= self._agenda.now:
            self._table.update_indexes(self._unindexed.popleft()[1])
        return self._table.query(partition, **options)


class FaultyQueue:
    def __init__(self, deliver, outside, agenda, chance):
        self._deliver = deliver
        self._outside, self._agenda, self._chance = outside, agenda, chance

    def send(self, messages):
        def work(fault):
            is_refused = fault is Fault.QUEUE_REFUSES
            for message in messages[: self._chance.randrange(len(messages))] if is_refused else messages:
                self._carry(message)
            if is_refused:
                raise Unavailable("the queue is unavailable")

        self._outside.call(Moment.QUEUE_SEND, f"send {messages[0].body}", work)

    def _carry(self, message):
        fault = self._outside.fault_at(Moment.MESSAGE, message.body)
        longest_waits = {Fault.DROPPED: [], Fault.REPEATED: [0.1, 3], Fault.OVERTAKEN: [20]}.get(fault, [0.1])
        for longest in longest_waits:
            self._agenda.after(message.delay + self._chance.uniform(0, longest), partial(self._deliver, message))


class FaultyPlatform:
    def __init__(self, settings, deliver, outside, agenda, chance):
        self.secret = settings.required
        self._deliver = deliver
        self._outside, self._agenda, self._chance = outside, agenda, chance
        self._tables = {name: FaultyTable(outside, agenda, chance) for name in TableName}

    def table(self, name):
        return self._tables[name]

    def get_many(self, addresses):
        """It is not one snapshot, so others may run between its items."""
        found = {}
        for address in self._chance.sample(addresses, len(addresses)):
            found[address] = self._tables[address.table].get(address.key)
        return found

    def queue(self, name):
        return FaultyQueue(partial(self._deliver, name), self._outside, self._agenda, self._chance)

    def tell_operators(self, subject, text):
        self._agenda.note(f"operators are told: {subject}")

    def measure(self, measure, value):
        pass

    def purge_expired(self, before):
        for table in self._tables.values():
            table.purge_expired(before)

    def has_overdue_work(self, now):
        return any(at <= now for table in self._tables.values() for at in table.due_times.values())
