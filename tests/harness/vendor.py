"""A backend whose days the evaluator's tests script."""

from crcr_sandbox import ALLOWLIST_PATH

# Few jobs are enough to judge, which keeps the stories quick on moto.
POLICY = {"evaluator": "propose", "criteria": {"least_jobs": 4, "l2_results": 4}}


class Vendor:
    def __init__(self, relay, level, policy=POLICY, name="acme/npu"):
        self.relay = relay
        self.repo = relay.upstream.repo
        self.backend = relay.backend(name, level=level, oncalls=["ana"])
        relay.publish_policy(**policy)

    def day(self, passed=0, failed=0, then=1):
        """A day's jobs, an evaluation, and `then` that many days."""
        if passed or failed:
            run = self.backend.new_run(self.relay.open_pr())
            run.start("job 0")
            for number, conclusion in enumerate(["success"] * passed + ["failure"] * failed):
                run.finish(f"job {number}", conclusion)
        self.relay.clock.jump(minutes=10)
        self.relay.evaluate()
        self.wait(days=then, minutes=-10 * bool(then))

    def wait(self, **duration):
        self.relay.clock.jump(**duration)
        self.relay.sweep()

    def get_notice(self):
        """On a Tuesday, with a deadline on Thursday. It is Wednesday afterwards."""
        self.day(failed=2)
        self.day(failed=2)

    def get_proposal(self):
        self.get_notice()
        self.wait(days=1, hours=1)

    @property
    def issues(self):
        return list(self.repo.issues.values())

    @property
    def proposals(self):
        return [pull for pull in self.repo.pulls.values() if pull.branch]

    @property
    def level(self):
        return self.relay.repo(self.backend)["level"]

    def proposed_text(self):
        return self.repo.files[self.proposals[-1].branch, ALLOWLIST_PATH].decode()

    def merge(self):
        self.relay.upstream.merge(self.proposals[-1])
        self.wait(seconds=10)
        self.relay.evaluate()
