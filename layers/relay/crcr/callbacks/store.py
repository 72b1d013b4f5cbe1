"""In the Jobs table: the callbacks that were turned away, and why."""

from itertools import islice

from crcr.callbacks.rejected import TurnedAway
from crcr.core.errors import RelayError, UntrustedTrigger, WrongValue
from crcr.core.text import clip, one_line
from crcr.core.times import WEEK, sortable
from crcr.providers.model import Sender
from crcr.storage.records import Records
from crcr.storage.tables import Index, Key

KEPT_FOR = 2 * WEEK
MOST_READ = 100


class TurnedAways(Records[TurnedAway]):
    shape = TurnedAway

    def key_of(self, record: TurnedAway) -> Key:
        return Key(f"turned-away#{self._filed(record.sender.repo or record.sender.name)}", record.kind)

    def _expires_at(self, record: TurnedAway) -> float:
        return record.last_at + KEPT_FOR

    def _listing(self, record: TurnedAway) -> Key:
        return Key("turned-away", sortable(record.last_at))

    def note(self, sender: Sender, answer: str, cause: str | RelayError) -> None:
        now, rule = self._clock(), cause.rule if isinstance(cause, WrongValue) else None
        words, untrusted = clip(one_line(str(cause)), 500), isinstance(cause, UntrustedTrigger)
        record = TurnedAway(sender, answer, words, now, now, rule=rule, untrusted=untrusted)
        self.upsert(self.key_of(record), record.after)

    def newest_first(self, repo: str | None = None) -> list[TurnedAway]:
        if repo is None:
            items = self._table.query("turned-away", index=Index.LISTING, descending=True, page_size=MOST_READ)
        else:
            items = self._table.query(f"turned-away#{self._filed(repo)}", page_size=MOST_READ)
        return sorted(self._all_live(islice(items, MOST_READ)), key=lambda record: -record.last_at)
