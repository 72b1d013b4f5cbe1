"""The HTTP server, the workers and the schedules, in one process."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from werkzeug.middleware.dispatcher import DispatcherMiddleware

from crcr.app.wiring import Relay
from crcr.core.clock import Clock
from crcr.core.errors import Unavailable
from crcr.core.log import logger
from crcr.core.settings import Settings
from crcr.evaluator.schedule import ScheduleEvaluations
from crcr.tasks.queues import Message, QueueName
from crcr.tasks.sweep import Sweep
from crcr_cli.embedded.disk_faults import WorkPause, with_disk_health
from crcr_cli.embedded.folder import DATABASE_NAME, folder_locked
from crcr_cli.embedded.gateway import Gateway
from crcr_cli.embedded.platform import EmbeddedPlatform
from crcr_cli.embedded.purge import Purge
from crcr_cli.embedded.sqlite import Database
from crcr_cli.http_server import HttpServer

SWEEP_INTERVAL = 2
HTTP_THREADS = 16
# All checks go through one installation, and GitHub allows it 100 calls at once.
WORKERS = {QueueName.DISPATCH: 64, QueueName.REPORT: 32, QueueName.EVALUATE: 1}
POLL_INTERVAL = 0.1
# The evaluator writes to people, so it waits this long before it believes a clock that has leapt ahead.
LEAP_LASTS = 60


class EmbeddedRelay:
    """Raises Unavailable if it cannot have its folder or its port."""

    def __init__(self, settings: Settings, data: Path, host: str, port: int, clock: Clock = time.time) -> None:
        with ExitStack() as resources:
            resources.enter_context(folder_locked(data))
            self._database = Database(data / DATABASE_NAME)
            resources.callback(self._database.close)
            try:
                self._http = HttpServer(host, port)
            except (OSError, OverflowError) as error:
                raise Unavailable(f"cannot listen on {host} port {port}: {error}") from error
            self._resources = resources.pop_all()
        self.url = self._http.url
        self._platform = EmbeddedPlatform(settings, self._database, clock)
        self.relay = Relay(settings, self._platform, clock)
        self._gateway = Gateway(self.relay)
        self._pause = WorkPause(self._database, self.relay[Sweep].take_back_leases)
        self._purge = Purge(self._database, clock, time.monotonic)
        self._on_time_at = time.monotonic()
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        # The folder's lock proves that whoever held a claim is gone.
        self.relay[Sweep].take_back_leases()
        # Before the first request, so that it meets today's allowlist.
        self.sweep()
        self._threads = [threading.Thread(target=self._work, args=[name], daemon=True) for name in QueueName]
        self._threads.append(threading.Thread(target=self._keep_sweeping, daemon=True))
        for thread in self._threads:
            thread.start()
        routes = with_disk_health(self._gateway, self._database)
        self._http.start(DispatcherMiddleware(routes, {"/metrics": self._platform.metrics.application}), HTTP_THREADS)

    def stop(self, grace: float = 5) -> bool:
        """False if a worker is still waiting for GitHub; its record is taken up again at the next start."""
        deadline = time.monotonic() + grace
        self._stopping.set()
        self._http.stop(grace)
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        if any(thread.is_alive() for thread in self._threads):
            return False
        self._resources.close()
        return True

    def is_idle(self) -> bool:
        return all(self._platform.queue(name).is_idle() for name in QueueName)

    def _work(self, name: QueueName) -> None:
        queue = self._platform.queue(name)
        free = threading.Semaphore(WORKERS[name])

        def handle(message: Message) -> None:
            try:
                self._pause.unless_paused(lambda: self._gateway.deliver(name, message))
            finally:
                queue.finish(message)
                free.release()

        with ThreadPoolExecutor(WORKERS[name], name) as pool:
            while free.acquire() and not self._stopping.is_set():
                if message := queue.take(POLL_INTERVAL):
                    pool.submit(handle, message)
                else:
                    free.release()

    def _keep_sweeping(self) -> None:
        while not self._stopping.wait(SWEEP_INTERVAL):
            # Its heartbeat is also the write that shows a disk fault to be over.
            self.sweep()
            if self._pause.end_if_over():
                self.sweep()
            self._evaluate_if_due()

    def _evaluate_if_due(self) -> None:
        try:
            schedule, running = self.relay[ScheduleEvaluations], time.monotonic()
            if not schedule.is_long_overdue():
                self._on_time_at = running
            elif running < self._on_time_at + LEAP_LASTS:
                return
            if schedule.is_due():
                self._gateway.evaluate()
        except Unavailable as error:
            # It stays due, and /health names the cause.
            logger.debug("The evaluations could not be started", error=str(error))

    def sweep(self) -> None:
        try:
            self._gateway.sweep()
            self._purge()
        except Exception:  # noqa: BLE001
            # As on AWS, the next sweep is the retry, and /health tells when they keep failing.
            logger.exception("The sweep failed")
