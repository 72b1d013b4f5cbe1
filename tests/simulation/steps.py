"""The things that people do in a random story. A step that takes time is a generator of its waits."""

from dataclasses import replace
from functools import partial

from tests.simulation.agenda import HOUR, MINUTE
from tests.simulation.facts import PASSING, TIMEOUT
from tests.simulation.repos import FILTERS, SKIP_LABEL, Job
from tests.simulation.themes import XPU_LABEL, one_job

# Past a day from the last write to a check, which may be for a timeout.
RETENTION = 27 * HOUR


class Steps:
    def __init__(self, story, stage, chance):
        self._story, self._stage, self._chance = story, stage, chance
        self._facts, self._people, self._backend = stage.facts, stage.people, story.repos[0]
        moved = story.to_be_promoted or story.to_be_demoted
        with_checks = [repo.name for repo in story.repos if repo.level in ("L3", "L4")]
        self._never_downgraded = [None, *(name for name in with_checks if name != moved)]
        self._edits = 0

    def open(self):
        self._open()

    def _open(self, head=None):
        labels, details = self._chance.choice([[], [XPU_LABEL]]), {}
        if self._chance.random() < 0.6:
            match self._story.rules[self._backend.name].filter:
                case "drafts":
                    details = {"draft": True}
                case "base_branches":
                    details = {"base_ref": "release/2.9"}
                case "skip_labels":
                    labels = [*labels, SKIP_LABEL]
                case "paths":
                    details = {"files": ["docs/index.md"]}
        return self._people.open_pr(labels, self._story.delays(), head=head, **details)

    def open_under_the_old_relay(self):
        self._people.open_pr(delays=())
        self._stage.downstream.begin_under_the_old_relay(self._facts.events[-1])

    def push(self):
        pull = self._some_pull()
        first_head = self._facts.events_of(pull.number)[0].pull.head
        if pull.state.state == "open":
            goes_back = pull.head_sha != first_head and self._chance.random() < 0.4
            self._do(pull, "push", partial(pull.push, first_head if goes_back else None))

    def label(self, name=XPU_LABEL, pull=None):
        pull = pull or self._some_pull()
        if name in pull.state.labels:
            self._do(pull, f"loses {name}", partial(pull.remove_label, name))
        else:
            self._do(pull, f"gets {name}", partial(pull.add_label, name))

    def close_or_reopen(self):
        pull = self._some_pull()
        if pull.state.state == "open":
            self._do(pull, "close", pull.close)
            if self._chance.random() < 0.5:
                return
        self._do(pull, "reopen", pull.reopen)

    def tag(self):
        pull = self._some_pull()
        self._do(pull, "tag for trunk", partial(self._people.tag_for_trunk, pull))

    def push_to_main(self):
        self._people.do("push to main", partial(self._people.upstream.push, "refs/heads/main"), self._story.delays())

    def rerun(self):
        chance, pull, upstream = self._chance, self._some_pull(), self._people.upstream
        completed = [check for check in pull.checks.values() if check.conclusion]
        failed = [check for check in completed if check.conclusion not in PASSING]
        way = chance.choice(["check", "check", "all", "in the CI system"])
        if way == "check" and completed:
            check = chance.choice(failed or completed)
            self._do(pull, f"re-run {check.name}", partial(upstream.press, check))
        elif way == "all":
            self._do(pull, "re-run all", partial(upstream.rerun_all, pull.head_sha))
        else:
            self.retry()

    def retry(self):
        """From the Actions tab, or of one job on Buildkite."""
        if ended := [run for run in self._facts.runs if run.attempts[-1].conclusion]:
            run = self._chance.choice(ended[-3:])
            if run.repo.on_buildkite:
                self._stage.downstream.retry(run, [self._chance.choice(run.workflow.jobs)])
            else:
                self._stage.downstream.rerun(run, whole=self._chance.random() < 0.5)

    def downgrade(self):
        chance = self._chance
        if self._never_downgraded:
            repo = self._never_downgraded.pop(chance.randrange(len(self._never_downgraded)))
            is_at_l3 = repo and self._facts.repos[repo].level == "L3"
            level = chance.choice(["paused", "L1", "L2", "L2" if is_at_l3 else "L3"])
            seconds, is_restored = chance.choice([(30, False), (1_000, False), (24 * HOUR, False), *[(HOUR, True)] * 3])
            restore_after = 3 * self._story.pause() if is_restored else None
            self._people.downgrade(repo, level, seconds=seconds, restore_after=restore_after)

    def edit_allowlist(self):
        if self._story.to_be_promoted:
            self._people.promote()
        else:
            self._people.demote(self._story.to_be_demoted)

    def uninstall(self):
        self._stage.uninstall(self._chance.choice(self._story.repos).name)

    def intrude(self):
        self._stage.intruders.intrude()

    def run_again(self):
        """Gets a pull request a new run on the head that it has."""
        pull = self._some_pull()
        if self._chance.random() < 0.4:
            self._do(pull, "tag for trunk", partial(self._people.tag_for_trunk, pull))
            return
        if pull.state.state == "open":
            self._do(pull, "close", pull.close)
            yield self._story.pause()
        self._do(pull, "reopen", pull.reopen)

    def share_a_head(self):
        """A second pull request comes to the head of another, and may soon leave it."""
        head = self._some_pull().head_sha
        if self._chance.random() < 0.7:
            twin = self._open(head)
        else:
            twin = self._open()
            yield self._story.pause()
            self._do(twin, "push", partial(twin.push, head))
        yield self._story.pause()
        if leave := self._chance.choice([None, twin.close, twin.close, twin.push]):
            self._do(twin, leave.__name__, leave)

    def retarget(self, pull=None):
        pull = pull or self._some_pull()
        if pull.state.state == "open":
            base = self._chance.choice([base for base in ("main", "release/2.9") if base != pull.state.base_ref])
            self._do(pull, f"retarget to {base}", partial(pull.retarget, base))

    def waive(self):
        pull, repo = self._some_pull(), self._backend.name
        if not any(waiver.number == pull.number for waiver in self._facts.waivers):
            withdraw_after = self._chance.choice([None, None, 5 * self._story.pause()])
            self._people.waive(pull, repo, withdraw_after=withdraw_after)

    def cross_the_filter(self):
        pull, kind = self._some_pull(), self._facts.policies[-1].rules[self._backend.name].filter
        if kind in (None, "paths") or self._chance.random() < 0.2:
            self._people.edit_policy(self._backend, filter=None if kind else self._chance.choice(list(FILTERS)))
        elif kind == "base_branches":
            self.retarget(pull)
        elif kind == "skip_labels":
            self.label(SKIP_LABEL, pull)
        elif pull.state.state == "open":
            self._do(pull, f"draft: {not pull.state.draft}", partial(pull.set_draft, not pull.state.draft))

    def edit_a_workflow(self):
        """Its name or a job's changes, and it is run again."""
        self._edits += 1
        is_renamed = self._chance.random() < 0.5
        for repo in (repo for repo in self._story.repos if repo is self._backend or repo.level == "L3"):
            old = repo.workflows[0]
            jobs = (*old.jobs[:-1], Job(f"py3{10 + self._edits}"))
            repo.workflows[0] = replace(old, name=f"tests {self._edits}") if is_renamed else replace(old, jobs=jobs)
        self._stage.agenda.note(f"the workflow is now {self._backend.workflows[0]}")
        if is_renamed and self._facts.policies[-1].rules[self._backend.name].required:
            self._people.edit_policy(self._backend, required=self._backend.workflow_names)
        yield self._story.pause()
        yield from self.run_again()

    def require_a_new_workflow(self):
        if self._chance.random() < 0.4:
            yield TIMEOUT + MINUTE
        if not self._backend.on_buildkite:
            self._edits += 1
            self._backend.workflows.append(one_job(f"lint {self._edits}", f"lint-{self._edits}.yml"))
            yield self._story.pause()
        self._people.edit_policy(self._backend, required=self._backend.workflow_names)

    def rename_the_repo(self):
        # The relay can follow only a repo that it has met.
        if not any(each.sender and each.repo == self._backend.name for each in self._facts.dispatches):
            return
        name = f"{self._backend.device}/renamed"
        renamed = self._stage.rename(self._backend, name)
        if self._chance.random() < 0.6:
            announce = partial(self._people.upstream.announce_rename, renamed)
            self._people.do("GitHub announces the rename", announce, self._story.delays())
        if self._chance.random() < 0.7:
            yield self._story.pause()
            self._people.list_under(self._backend, name)

    def come_back_after_deletion(self):
        self._stage.outside.refuses_statistics = False
        yield RETENTION
        pull, now = self._some_pull(), self._stage.agenda.now
        if pull.state.state == "open" and self._stage.oracle.last_write_on(pull.head_sha) < now - 24 * HOUR:
            self._stage.delete_checks(pull)
            if self._chance.random() < 0.5:
                self.label("triaged", pull)
            else:
                self._do(pull, "comment", pull.comment)

    def step_the_clock(self):
        chance = self._chance
        offset = chance.choice([365 * 24 * HOUR, 365 * 24 * HOUR, 24 * HOUR, -HOUR, -4 * MINUTE, -4 * MINUTE])
        seconds = 5 if offset > 24 * HOUR else chance.uniform(5, MINUTE)
        self._stage.set_the_clock_wrong(offset, seconds=seconds)
        yield (meanwhile := chance.uniform(0, seconds))
        chance.choice([self.open, self.push, self.label, self.close_or_reopen, self.retry, *[self.tag] * 4])()
        yield seconds - meanwhile + 1

    def refuse_statistics(self):
        self._stage.outside.refuses_statistics = True

    def _some_pull(self):
        return self._chance.choice(self._facts.pulls)

    def _do(self, pull, what, action):
        self._people.do(f"#{pull.number} {what}", action, self._story.delays())
