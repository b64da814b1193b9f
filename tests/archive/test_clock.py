"""Retention when the wall clock is wrong. It is 30 days, and 7 for content."""

import pytest

from collector_svc.store.clock import read_machine
from tests.archive.harness import DAY, HOUR, run, trace_of
from tests.support.spans import SECOND, START

pytestmark = pytest.mark.files_only

STEPS = pytest.mark.parametrize("step", [40 * DAY, -40 * DAY], ids=["forward", "back"])


def held(archive):
    return archive.sql("SELECT (SELECT count(*) FROM runs), count(*) FROM content")[0]


def test_the_real_machine_names_its_boot_and_counts_up():
    first, second = read_machine(), read_machine()
    assert first.boot == second.boot != "" and first.uptime <= second.uptime


@STEPS
@pytest.mark.parametrize("lasts", [6, 2 * DAY], ids=["briefly", "for days"])
def test_rows_and_verdicts_of_before_and_during_a_step_keep_their_true_age(imported, machine, step, lasts):
    for change in (step, -step):
        imported.add(*(spans := run()))
        imported.ok("review", "confirm", trace_of(spans))
        machine.step(change)
        imported.clean_up()
        machine.wait(lasts)
    machine.wait(7 * DAY - 2 * lasts - 60)
    assert held(imported) == (2, 2)
    machine.wait(23 * DAY)
    assert held(imported) == (2, 0) and imported.ok("review", "export").count("confirmed") == 2
    machine.wait(lasts + 120)
    assert held(imported) == (0, 0)
    assert trace_of(spans).encode() not in imported.everything()


@STEPS
def test_a_step_that_is_in_force_after_a_reboot_deletes_nothing(imported, machine, step):
    imported.add(*run())
    machine.reboot(off_for=60)
    machine.step(step)
    imported.add(*run())
    machine.wait(HOUR - 60)
    assert held(imported) == (2, 2)
    machine.step(-step)
    for _ in range(2):
        assert held(imported) == (2, 2)
        machine.wait(2 * HOUR)
    machine.wait(30 * DAY)
    assert held(imported) == (0, 0)


def test_a_long_stop_counts_an_hour_after_the_reboot_and_not_for_newer_rows(imported, machine):
    imported.add(*run())
    machine.reboot(off_for=40 * DAY)
    imported.add(*(new := run()))
    assert held(imported) == (2, 2)
    machine.wait(HOUR)
    assert imported.sql("SELECT trace_id FROM runs") == [(trace_of(new),)]


@pytest.mark.parametrize("wrong_by", [-40 * DAY, 40 * DAY], ids=["the saved time", "ahead"])
def test_rows_of_a_wrong_clock_after_a_long_stop_keep_their_true_age(imported, machine, wrong_by):
    imported.add(*run())
    machine.reboot(off_for=40 * DAY)
    machine.step(wrong_by)
    imported.add(*(new := run()))
    imported.ok("review", "confirm", trace_of(new))
    machine.step(-wrong_by)
    imported.clean_up()
    machine.wait(30 * DAY - 60)
    assert imported.sql("SELECT trace_id FROM runs") == [(trace_of(new),)]
    assert "confirmed" in imported.ok("review", "export")
    machine.wait(120)
    assert held(imported) == (0, 0)


def test_a_step_just_before_a_reboot_is_not_taken_for_a_long_stop(imported, machine):
    for change in (40 * DAY, 0):
        imported.add(*run())
        machine.step(change)
    machine.reboot(off_for=600)
    for _ in range(2):
        assert held(imported) == (2, 2)
        machine.wait(HOUR)


@pytest.mark.parametrize("ahead_of_saved", [0, 5, 10, 15])
def test_files_from_both_sides_of_a_stop_are_not_merged(imported, machine, ahead_of_saved):
    for _ in range(7):
        imported.add(*run())
    machine.reboot(off_for=40 * DAY)
    machine.step(ahead_of_saved - 40 * DAY)
    imported.add(*run())
    imported.clean_up()
    machine.step(40 * DAY - ahead_of_saved)
    imported.clean_up()
    machine.wait(HOUR)
    assert held(imported) == (1, 1)


def test_stops_count_again_once_no_row_of_a_fast_clock_is_left(imported, machine):
    machine.step(900 * DAY)
    imported.add(*run())
    machine.step(-900 * DAY)
    for _ in range(2):
        imported.clean_up()
        machine.wait(800 * DAY)
    imported.add(*run())
    machine.reboot(off_for=40 * DAY)
    assert held(imported) == (1, 1)
    machine.wait(HOUR)
    assert held(imported) == (0, 0)


def test_a_machine_that_is_never_up_for_an_hour_still_expires_rows(imported, machine):
    imported.add(*run())
    for expected in ((1, 1), (1, 0)):
        machine.reboot(off_for=8 * DAY)
        assert held(imported) == expected


def test_a_reboot_that_corrects_a_slow_clock_is_not_taken_for_a_long_stop(imported, machine):
    for change in (-40 * DAY, 0):
        imported.add(*run())
        machine.wait(2 * HOUR)
        imported.clean_up()
        machine.step(change)
    machine.reboot(off_for=60)
    machine.step(40 * DAY)
    imported.clean_up()
    machine.wait(2 * HOUR)
    assert held(imported) == (2, 2)


def test_an_erasure_under_a_slow_clock_still_turns_away_runs_on_their_way(imported, machine):
    imported.add(*run())
    machine.wait(2 * HOUR)
    imported.clean_up()
    started = machine.wall - START / SECOND
    machine.step(-40 * DAY)
    imported.ok("subject", "erase", "jane")
    imported.add(*run({"user.id": "jane"}, start=started, end=started + 1))
    assert imported.sql("SELECT count(*) FROM spans") == [(2,)]
