"""Tiles and kinds that take a core each."""

import contextvars
import threading

import cv2
import numpy as np
import pytest

import pcsdk
from pcsdk.backends.team import Team


def test_jobs_run_at_once_keep_their_order_and_see_the_callers_context():
    team, meeting, word = Team(2), threading.Barrier(2), contextvars.ContextVar("word")
    word.set("deadline")

    def work(job):
        meeting.wait(30)
        return job, word.get(), team.map(abs, [-1, -2])  # a member's own jobs must not wait for the team

    assert team.map(work, [1, 2]) == [(1, "deadline", [1, 2]), (2, "deadline", [1, 2])]


@pytest.mark.parametrize(("cores", "jobs"), [(1, 9), (2, 1), (8, 3), (64, 99)])
def test_the_caller_works_alone_where_a_team_would_not_pay(cores, jobs):
    assert set(Team(cores).map(lambda _: threading.get_ident(), range(jobs))) == {threading.get_ident()}


def test_the_number_of_cores_changes_no_result():
    frame = np.tile(cv2.imread(str(pcsdk.SAMPLE)), (2, 3, 1))
    alone, together = (pcsdk.Counter("nano", "cpu", threads).count(frame, pcsdk.SAMPLE_BOX) for threads in (1, 2))
    assert alone.count > 150 and together.boxes == pytest.approx(alone.boxes, abs=0.01)


def test_a_second_caller_does_not_queue_behind_the_first():
    team, begun, done = Team(2), threading.Event(), threading.Event()
    first = threading.Thread(target=team.map, args=(lambda _: begun.set() or done.wait(30), [1, 2]))
    first.start()
    begun.wait(30)
    workers = team.map(lambda _: threading.get_ident(), [1, 2])
    done.set()
    first.join()
    assert set(workers) == {threading.get_ident()}
