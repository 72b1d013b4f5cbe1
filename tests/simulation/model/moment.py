"""What the relay must know at some moment, and what it may."""

from dataclasses import dataclass
from functools import cached_property

from tests.simulation.facts import Facts


@dataclass
class Moment:
    facts: Facts
    known_by: float  # it must know what it had acted on by then, and may know all that has been sent
    now: float
    is_calm: bool = False  # every timeout has passed, and GitHub has been asked all that it can tell

    def knows(self, exchange):
        return exchange.acted_on_at <= self.known_by

    def rules(self, repo):
        return {policy.rules[repo.name] for policy in self._from_last_known(self.facts.policies)}

    @cached_property
    def pulls(self):
        """By number, the states that it may take each to be in. None stands for not having heard of it."""
        states = {}
        for pull in self.facts.pulls:
            events = self.facts.events_of(pull.number)
            is_known = any(map(self.knows, events)) or self._has_adopted(pull.number)
            states[pull.number] = {event.pull for event in self._from_last_known(events)}
            states[pull.number] |= set() if is_known else {None}
        return states

    def is_open_at(self, number, head):
        return {bool(state and state.is_open_at(head)) for state in self.pulls[number]}

    def is_at_its_level(self, repo):
        lowest = self.facts.lowest_level(repo.name, self.known_by, self.now)
        return {lowest == repo.level, not self.facts.is_surely_lowered(repo.name, self.known_by, self.now)}

    def is_waived(self, head, repo):
        each = [self._holds(waiver) for waiver in self.facts.waivers if (waiver.head, waiver.repo) == (head, repo.name)]
        return any_of(each)

    def is_excluded(self, head, repo):
        """By the filters, for every pull request that is open at that head. Of those that have left it, any may do."""
        answers = set()
        for rules in self.rules(repo):
            there = [event.pull for event in self.facts.events if event.pull and event.pull.head == head]
            if not any(state.is_excluded_by(rules) for state in there):
                answers.add(False)
                continue
            is_let_in = [
                {bool(state and state.is_open_at(head) and not state.is_excluded_by(rules)) for state in states}
                for states in self.pulls.values()
            ]
            answers |= {not answer for answer in any_of(is_let_in)}
            may_be_left = False in any_of([self.is_open_at(number, head) for number in self.pulls])
            # When the changed files cannot be known, the head is sent.
            if may_be_left or (rules.filter == "paths" and self.facts.dispatches_of(head, repo)):
                answers.add(False)
        return answers

    def _holds(self, waiver):
        """Until it is withdrawn or the next push, and while its pull request is open."""
        if waiver.withdrawal.acknowledged_at <= self.known_by or True not in self.is_open_at(
            waiver.number, waiver.head
        ):
            return {False}
        events = self.facts.events_of(waiver.number)
        moves = [event for event in events if event.is_a_retarget or not event.pull.is_open_at(waiver.head)]
        for push in (event for event in moves if event.pull.head != waiver.head):
            returns = [each for each in events[events.index(push) :] if each.pull.head == waiver.head]
            if waiver.acknowledged_at < push.happened_at and returns and push.acted_on_at < returns[0].happened_at:
                return {False}
        is_sure = waiver.acknowledged_at <= self.known_by and waiver.withdrawal.first_sent_at > self.now
        return {True, is_sure and all(event.acted_on_at < waiver.first_sent_at for event in moves)}

    def _has_adopted(self, number):
        runs = [run for run in self.facts.runs if run.dispatch.pr_number == number and not run.dispatch.sender]
        return any(self.knows(report) for run in runs for report in run.reports)

    def _from_last_known(self, exchanges):
        return exchanges[max((place for place, each in enumerate(exchanges) if self.knows(each)), default=0) :]


def any_of(answers):
    """`any`, where each of the answers is a set of what it may be."""
    return {any(True in each for each in answers), any(False not in each for each in answers)}
