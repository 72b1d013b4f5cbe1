"""Makes every repo's evaluation due. Each then has an invocation, and a time limit, to itself."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from crcr.config.store import Configurations
from crcr.core.clock import Clock, is_recent
from crcr.core.metrics import Measure, Meter
from crcr.core.times import HOUR
from crcr.evaluator.model import Evaluation
from crcr.evaluator.store import Evaluations
from crcr.tasks.enqueue import TaskQueue
from crcr.tasks.heartbeats import Heartbeat, Heartbeats

NAME = "evaluate"
INTERVAL = HOUR
THREADS = 16


@dataclass(frozen=True)
class ScheduleEvaluations:
    evaluations: Evaluations
    configurations: Configurations
    heartbeats: Heartbeats
    tasks: TaskQueue
    measure: Meter
    clock: Clock

    def __call__(self) -> None:
        # A repo that has left the allowlist may still have an issue to close.
        repos = {name: each.repo for name, each in self.evaluations.by_repo().items() if each.progress.proposal}
        repos |= {backend.key: backend.repo for backend in self.configurations.current().allowlist.backends}
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(self._mark, repos.values()))
        self.heartbeats.save(Heartbeat(NAME, self.clock()))
        self.measure(Measure.EVALUATIONS, 1)

    def is_due(self) -> bool:
        last = self.heartbeats.get(self.heartbeats.key(NAME))
        return last is None or not is_recent(last.at, INTERVAL, self.clock())

    def is_long_overdue(self) -> bool:
        """Either the relay was down, or the clock has leapt ahead."""
        last = self.heartbeats.get(self.heartbeats.key(NAME))
        return last is not None and self.clock() >= last.at + 2 * INTERVAL

    def _mark(self, repo: str) -> None:
        self.tasks.mark(self.evaluations, self.evaluations.key(repo), or_create=Evaluation(delivery_id=NAME, repo=repo))
