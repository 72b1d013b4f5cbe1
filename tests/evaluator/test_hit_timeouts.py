import pytest

from crcr.config.policy_reader import read_policy
from crcr.core.errors import ConfigError
from crcr.core.level import Level
from crcr.evaluator.backtest import run_backtest
from crcr.evaluator.samples import LeftOut
from crcr_cli.exports.reader import read_export
from tests.evaluator.jobs import DAY, NOW, card, daily, job


def with_one_cancelled_a_day(days, **fields):
    return daily(days, passed=19) + daily(days, passed=0, cancelled=1, **fields)


@pytest.mark.parametrize(
    ("hit", "verdict", "unseen"), [(True, "hold", 0), (False, "promote", 0), (None, "promote", 14)]
)
def test_real_timeouts_stop_a_promotion(hit, verdict, unseen):
    scored = card(with_one_cancelled_a_day(range(14), hit_timeout=hit))

    assert (scored.verdict, scored.timeouts_unseen) == (verdict, unseen)


@pytest.mark.parametrize(("hit", "level", "unseen"), [(True, "L2", 0), (False, "L3", 0), (None, "L3", 20)])
def test_real_timeouts_demote_in_a_backtest(hit, level, unseen):
    jobs = with_one_cancelled_a_day(range(20), hit_timeout=hit)
    result = run_backtest("acme/npu", jobs, Level.L3, read_policy(b""), NOW)

    assert (result.last_level, result.timeouts_unseen) == (level, unseen)


def test_an_incident_still_excuses_a_timeout():
    jobs = [job(1, "cancelled", hit_timeout=True), job(50, "failure", hit_timeout=True, excuse=LeftOut.INCIDENT)]
    scored = card([*jobs, job(2, "failure")], incidents=((NOW - DAY, NOW),))

    assert (scored.metrics.jobs, scored.left_out["incident"], scored.timeouts_unseen) == (0, 3, 0)


def test_a_probe_may_have_itself_cancelled_by_a_time_limit():
    jobs = [job(conclusion="cancelled", name="xcancel", hit_timeout=True), job(hours=0.25)]
    metrics = card(jobs, policy="repos: {acme/npu: {probe: true}}").metrics

    assert (metrics.pass_rate, metrics.max_execution_s) == (1, 900)


def test_a_spreadsheets_spellings_of_the_column_are_read_and_another_is_named(tmp_path):
    def read(*values):
        rows = [f"acme/npu,7,job {n},failure,1,2026-05-04 11:00:00,{value}" for n, value in enumerate(values)]
        header = "downstream_repo,run_id,job_name,conclusion,pr_number,completed_at,Hit Timeout"
        (tmp_path / "jobs.csv").write_text("\n".join([header, *rows]))
        return [row.hit_timeout for row in read_export(tmp_path / "jobs.csv").repos["acme/npu"].jobs.values()]

    assert read("TRUE", "1", "false", "0", "", "\\N") == [True, True, False, False, None, None]
    with pytest.raises(ConfigError, match="line 2: hit_timeout is 'maybe'; expected true or false"):
        read("maybe")
