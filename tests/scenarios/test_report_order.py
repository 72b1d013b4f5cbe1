"""Any order and any repetition of a job's reports, through the real callback, gives one result."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

WORST_FIRST = ["failure", "timed_out", "action_required", "cancelled", "success", "neutral", "skipped"]
START = {"conclusion": None}

completions = st.fixed_dictionaries(
    {"conclusion": st.sampled_from(WORST_FIRST)},
    optional={
        "test_results": st.fixed_dictionaries({"passed": st.integers(0, 3), "failed": st.integers(0, 2)}),
        "failed_tests_detail": st.lists(st.fixed_dictionaries({"name": st.sampled_from("ab")}), max_size=2),
    },
)


@st.composite
def two_arrivals(draw):
    reports = [START, *draw(st.lists(completions, min_size=1, max_size=3))]
    return [draw(st.permutations(reports + draw(st.lists(st.sampled_from(reports), max_size=3)))) for _ in range(2)]


@pytest.mark.slow
def test_order_and_repetition_never_change_a_result(embedded):
    embedded.backend("acme/npu")
    names = iter(range(10_000))
    npu = embedded.sandbox.backend("acme/npu")
    run = npu.run(embedded.upstream.push("refs/heads/main"))

    def stored_after(reports):
        name = f"job {next(names)}"
        for report in reports:
            embedded.clock.jump(seconds=1)
            assert run.send(run.report(name, **report)).status == 200
        return embedded.get("/api/v1/repos/acme/npu/jobs").json["jobs"][0]

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(two_arrivals())
    def check(arrivals):
        one, other = rows = [stored_after(reports) for reports in arrivals]

        for field in "status", "conclusion", "test_results", "failed_tests", "inconsistent":
            assert one[field] == other[field]
        sent = [report["conclusion"] for report in arrivals[0] if report != START]
        assert (one["status"], one["conclusion"]) == ("completed", min(sent, key=WORST_FIRST.index))
        for reports, row in zip(arrivals, rows, strict=True):
            has_times = [row[field] is not None for field in ("started_at", "queue_time", "execution_time")]
            assert has_times == [reports[0] == START] * 3

    check()
    embedded.sweep()
