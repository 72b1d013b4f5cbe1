"""Applies a repo's filters to a pull request. Its files are fetched once, and only if some repo goes by them."""

from collections.abc import Sequence
from dataclasses import dataclass

from crcr.config.policy import Filters
from crcr.config.store import Configurations
from crcr.core.clock import Clock
from crcr.core.errors import GitHubError, TooLarge
from crcr.core.log import logger
from crcr.dispatch.filters import MOST_FILES, ChangedFiles, needs_paths, pull_exclusion
from crcr.dispatch.store import ChangedFileLists
from crcr.github.upstream import Upstream
from crcr.webhooks.events import PullSnapshot, read_pull_request

# Well within a worker's time.
LISTING_SECONDS = 20


@dataclass(frozen=True)
class ReadExclusion:
    files: ChangedFileLists

    def __call__(self, filters: Filters, number: int, pull: PullSnapshot | None) -> str | None:
        if pull is None:
            return None
        files = self.files.of(number, pull) if needs_paths(filters, pull) else None
        return pull_exclusion(filters, pull, files.paths if files else None)


@dataclass(frozen=True)
class ListChangedFiles:
    files: ChangedFileLists
    upstream: Upstream
    clock: Clock

    def __call__(self, number: int, pull: PullSnapshot, expected: int | None) -> tuple[str, ...] | None:
        """None if they cannot be known in full. `expected` is the webhook's count."""
        try:
            paths = self._paths(number, pull, expected)
            self.files.save(ChangedFiles(number, pull.head_sha, pull.base_ref, paths))
        except (GitHubError, TooLarge) as error:
            logger.warning("Could not learn the changed files, so no path filter applies", error=str(error))
            self.files.save(ChangedFiles(number, pull.head_sha, pull.base_ref, None))
            return None
        return paths

    def _paths(self, number: int, pull: PullSnapshot, expected: int | None) -> tuple[str, ...] | None:
        if expected is not None and expected >= MOST_FILES:
            return None
        files, deadline = [], self.clock() + LISTING_SECONDS
        for names in self.upstream.changed_files(number):
            files.append(names)
            if len(files) >= MOST_FILES or self.clock() > deadline:
                return None
        # The listing is of whatever the head is by now, and a quick second push must not lend the first its files.
        body = self.upstream.pull_request(number)
        present = read_pull_request(body) if body else None
        if body is None or present is None or (present.head_sha, present.base_ref) != (pull.head_sha, pull.base_ref):
            return None
        is_whole = body.get("changed_files") in (None, len(files))
        return tuple(name for names in files for name in names) if is_whole else None


@dataclass(frozen=True)
class ApplyPathFilters:
    """For a dispatch that the relay starts itself, whose files no fan-out may have fetched."""

    configurations: Configurations
    files: ChangedFileLists
    list_changed_files: ListChangedFiles

    def __call__(self, repos: Sequence[str], number: int, pull: PullSnapshot, expected: int | None) -> list[str]:
        """Those whose paths do not exclude it."""
        filters = {repo: self.configurations.recent().policy.of(repo).filters for repo in repos}
        by_path = {repo for repo in repos if needs_paths(filters[repo], pull)}
        known = self.files.of(number, pull) if by_path else None
        paths = known.paths if known else self.list_changed_files(number, pull, expected) if by_path else None
        return [repo for repo in repos if repo not in by_path or not pull_exclusion(filters[repo], pull, paths)]
