"""The relay's buttons. GitHub allows a label 20 characters and a description 40."""

from crcr.github.check_runs import Button
from crcr.webhooks import clicks

MOST = 3
START = Button("Start", "Send this head to the backends", clicks.START)

# A button takes no typing, so each stands for a reason.
_WAIVERS = {
    "infra": ("Waive: backend down", "The backend's own infrastructure failed"),
    "other": ("Waive: not this PR", "It fails without this pull request too"),
    "later": ("Waive: fix follows", "The break is accepted; a fix will follow"),
}


def waive(repo: str) -> tuple[Button, ...]:
    return tuple(Button(*words, clicks.waiver_button(reason, repo)) for reason, words in _WAIVERS.items())
