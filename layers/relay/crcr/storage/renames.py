"""A repo's records stay filed under the name that it was first listed by, so that a rename moves no data."""

from msgspec import Struct
from msgspec.structs import replace

from crcr.core.repo_names import RepoKey, is_same_repo, repo_key


class Names(Struct, frozen=True, omit_defaults=True):
    """A repo that was never renamed is in neither map."""

    filed_as: dict[RepoKey, str] = {}
    known_as: dict[RepoKey, str] = {}
    left_behind: tuple[RepoKey, ...] = ()  # old names that the allowlist still has beside the new ones

    def filed(self, repo: str) -> str:
        return self.filed_as.get(repo_key(repo), repo)

    def present(self, filed: str) -> str:
        return self.known_as.get(repo_key(filed), filed)

    def latest(self, repo: str) -> str:
        return self.present(self.filed(repo))

    def is_former(self, repo: str) -> bool:
        return not is_same_repo(self.latest(repo), repo)

    def former(self, repo: str) -> list[str]:
        """Its other names. Only the first that it was listed by keeps its spelling."""
        filed = self.filed(repo)
        names: dict[RepoKey, str] = {name: name for name, other in self.filed_as.items() if other == filed} | {
            repo_key(filed): filed
        }
        return [name for key, name in names.items() if key != repo_key(repo)]

    def also_called(self, listed: str, name: str) -> "Names":
        """For a new name that the allowlist does not have yet."""
        return replace(self, filed_as=self.filed_as | {repo_key(name): self.filed(listed)})

    def renamed(self, old_names: dict[str, str]) -> "Names":
        """By new name. All at once, since one repo's new name may be another's old one."""
        names = self
        for new, old in old_names.items():
            names = names._filing(new, self.filed(old))
        return names

    def reused(self, repo: str, now: float) -> "Names":
        """For another repo that is listed by a former name, and must not get that one's records."""
        return self._filing(repo, f"{repo}~{int(now)}")

    def _filing(self, repo: str, filed: str) -> "Names":
        return replace(
            self, filed_as=self.filed_as | {repo_key(repo): filed}, known_as=self.known_as | {repo_key(filed): repo}
        )
