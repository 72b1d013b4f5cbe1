"""Every scenario ends by holding its calls to GitHub's description. These show that the check can fail."""

import pytest
from jsonschema import ValidationError

from tests.harness.contract import check_exchanges
from tests.harness.story import CREATE_CHECK


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda call: call.body.update(status="done"), "done"),
        (lambda call: call.body.update(colour="red"), "no fields"),
        (lambda call: call.query.update(force="1"), "no parameter force"),
        (lambda call: call.answer.body.pop("head_sha"), "head_sha"),
        (lambda call: setattr(call.answer, "status", 200), "never answers 200"),
        (lambda call: setattr(call, "method", "PUT"), "no operation"),
    ],
)
def test_a_call_that_breaks_the_description_is_noticed(reference, embedded, spoil, complaint):
    embedded.backend("acme/npu", level="L4").finish(embedded.open_pr())
    call = embedded.github.calls(CREATE_CHECK)[-1]
    check_exchanges([call])

    embedded.github.exchanges.remove(call)
    spoil(call)
    with pytest.raises((AssertionError, ValidationError), match=complaint):
        check_exchanges([call])
