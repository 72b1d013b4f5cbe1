"""What the server does while its disk takes no writes, and afterwards."""

import threading
from collections.abc import Callable, Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug import Response

from crcr.api.http import error_response
from crcr.core.errors import Unavailable
from crcr.core.log import logger
from crcr_cli.embedded.sqlite import Database


def with_disk_health(application: WSGIApplication, database: Database) -> WSGIApplication:
    """The relay's own /health only reads, so it would take five minutes to notice, and blame the sweeper."""

    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not (environ["PATH_INFO"].rstrip("/") == "/health" and (fault := database.disk_fault)):
            return application(environ, start_response)
        refusal = error_response(Unavailable(f"nothing can be stored ({fault}): is the data folder's disk full?"))
        return Response(refusal.body, refusal.status_code, refusal.headers)(environ, start_response)

    return answer


class WorkPause:
    """Holds the workers from a disk fault until the claims that they could not release are taken back.

    Those claims would otherwise hold their records for 90 seconds more.
    """

    def __init__(self, database: Database, take_back_claims: Callable[[], None]) -> None:
        self._database = database
        self._take_back_claims = take_back_claims
        self._lock = threading.Lock()
        self._at_work = 0
        self._faults_overcome = 0

    def unless_paused(self, work: Callable[[], object]) -> None:
        """Work that is skipped stays due, so the sweeper sends it again."""
        with self._lock:
            if self._database.disk_faults_seen != self._faults_overcome:
                return
            self._at_work += 1
        try:
            work()
        finally:
            with self._lock:
                self._at_work -= 1

    def end_if_over(self) -> bool:
        """True if it ended just now."""
        with self._lock:
            seen = self._database.disk_faults_seen
            # With nobody at work, every claim is one that was left behind.
            if seen == self._faults_overcome or self._at_work or self._database.disk_fault:
                return False
            try:
                self._take_back_claims()
            except Unavailable as error:
                logger.warning("Work stays paused", error=str(error))
                return False
            self._faults_overcome = seen
        logger.info("The disk takes writes again, so work goes on")
        return True
