"""A repo's records stay filed under the name that it was first listed by, so that a rename moves no data."""

from msgspec import Struct
from msgspec.structs import replace


class Names(Struct, frozen=True, omit_defaults=True):
    """A repo that was never renamed is in neither map. The keys are in lower case."""

    filed_as: dict[str, str] = {}
    known_as: dict[str, str] = {}
    left_behind: tuple[str, ...] = ()  # old names that the allowlist still has beside the new ones

    def filed(self, repo: str) -> str:
        return self.filed_as.get(repo.lower(), repo)

    def present(self, filed: str) -> str:
        return self.known_as.get(filed.lower(), filed)

    def latest(self, repo: str) -> str:
        return self.present(self.filed(repo))

    def is_former(self, repo: str) -> bool:
        return self.latest(repo).lower() != repo.lower()

    def former(self, repo: str) -> list[str]:
        """Its other names. Only the first that it was listed by keeps its spelling."""
        filed = self.filed(repo)
        names = {name: name for name, other in self.filed_as.items() if other == filed} | {filed.lower(): filed}
        return [name for key, name in names.items() if key != repo.lower()]

    def also_called(self, listed: str, name: str) -> "Names":
        """For a new name that the allowlist does not have yet."""
        return replace(self, filed_as=self.filed_as | {name.lower(): self.filed(listed)})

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
            self, filed_as=self.filed_as | {repo.lower(): filed}, known_as=self.known_as | {filed.lower(): repo}
        )
