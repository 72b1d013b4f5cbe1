"""What GitHub says of a repo's set-up."""

from msgspec import Struct


class WorkflowFile(Struct, frozen=True, omit_defaults=True):
    path: str
    blob: str
    name: str = ""
    types: tuple[str, ...] | None = None  # of `repository_dispatch`: None if it does not listen, empty for all
    can_get_token: bool = False
    error: str | None = None

    def takes(self, event_type: str) -> bool:
        return self.types is not None and (not self.types or event_type in self.types)


class Inspection(Struct, frozen=True, omit_defaults=True):
    repo: str
    at: float
    permissions: dict[str, str] | None = None  # None if the App is not installed
    is_suspended: bool = False
    no_access: str | None = None
    is_private: bool = True
    is_archived: bool = False
    default_branch: str = ""
    workflows: tuple[WorkflowFile, ...] = ()
    unread_workflows: int = 0
    events: tuple[str, ...] | None = None  # that the installation is sent

    def grants(self, permission: str, access: str) -> bool:
        return (self.permissions or {}).get(permission) in (access, "write")
