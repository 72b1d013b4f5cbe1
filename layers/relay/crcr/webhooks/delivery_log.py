"""The App's log of webhook deliveries."""

from urllib.parse import parse_qs, urlsplit

from crcr.github.http import Call, read
from crcr.github.installations import PAGE_SIZE, Installations
from crcr.webhooks.missed import Attempt


class DeliveryLog:
    def __init__(self, installations: Installations) -> None:
        self._installations = installations

    def page(self, cursor: str | None) -> tuple[list[Attempt], str | None]:
        # Unfiltered, since GitHub does not say that a timeout counts as `status=failure`.
        params: dict[str, str | int] = {"per_page": PAGE_SIZE, **({"cursor": cursor} if cursor else {})}
        response = self._installations.send_as_app(Call("GET", "/app/hook/deliveries", params=params))
        following = parse_qs(urlsplit(response.links.get("next", {}).get("url", "")).query).get("cursor")
        return read(response, list[Attempt]), following[0] if following else None

    def redeliver(self, attempt_id: int) -> None:
        self._installations.send_as_app(Call("POST", f"/app/hook/deliveries/{attempt_id}/attempts"))
