"""The process that runs a worker's reviews, from its start to each way in which it can end."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import time
from functools import partial

import httpx
import psutil
import pytest

from adpick import child_process
from adpick.child_process import ChildProcess
from adpick.choice.decision import Query
from adpick.engine import admin, reviews
from adpick.store.memories import StoredMemory, Unread
from harness.servers import PATIENCE_SECONDS, is_running, kill_all, wait_for
from tests.caller import Caller


def children(pid=None):
    """Of a service, or of this process alone: services that other tests share may have one too."""
    found = psutil.Process(pid).children(recursive=pid is not None)
    return [each for each in found if is_running(each) and "adpick.child_process" in each.cmdline()]


@pytest.fixture
def child():
    child = ChildProcess()
    yield child
    child.kill()


def test_an_error_comes_back_with_its_traceback(child):
    with pytest.raises(ValueError, match="in _outcome_of"):
        child.call(partial(int, "one"))
    assert child.call(os.getppid) == os.getpid()


def test_a_death_in_the_middle_of_a_result_is_noticed(child):
    result = "bytes(10**7), type('', (), {'__reduce__': lambda _: __import__('os')._exit(9)})()"
    with pytest.raises(ChildProcessError):
        child.call(partial(eval, result))
    assert child.status == 9


def test_one_that_hangs_is_killed(monkeypatch):
    monkeypatch.setattr(child_process, "_LONGEST_CALL_SECONDS", 0.1)
    child = ChildProcess()
    with pytest.raises(ChildProcessError):
        child.call(partial(time.sleep, 10 * PATIENCE_SECONDS))
    assert child.status == -signal.SIGKILL


def test_kill_9_of_its_parent_ends_a_long_call():
    script = """
from functools import partial
from adpick.child_process import ChildProcess
ChildProcess().call(partial(exec, "print(flush=True)\\nwhile True: pass"))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        parent.stdout.readline()
        started = children(parent.pid)
        try:
            parent.kill()
            # The child has these pipes too, so they close only once it has ended.
            assert parent.communicate(timeout=PATIENCE_SECONDS)[1] == b""
        finally:
            kill_all(started)
    assert len(started) == 1


@pytest.fixture(autouse=True)
def leaves_no_process():
    yield
    assert children() == []


async def select(lane):
    """Makes a review due."""
    await asyncio.gather(*(lane.selector.select(Query(context={"device": d})) for d in "ab" * 100))


async def reviewed(lane):
    """The model, once no review is due."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        while lane.reviewer.has_work(mirror := await lane.placement.refresh()):
            await lane.reviewer.attend_for_statistics(mirror)
    return lane.reviewer.model(mirror)


async def test_learning_goes_on_while_it_starts(lane, monkeypatch):
    await reviewed(lane)
    assert children() == []

    monkeypatch.setattr(reviews, "_THREAD_SECONDS", 0)
    monkeypatch.setattr(reviews, "_import_models", partial(time.sleep, 10 * PATIENCE_SECONDS))
    await select(lane)
    assert not (await reviewed(lane)).encode({"device": "a"}).new_values
    assert len(children()) == 1


@pytest.mark.parametrize("large_bytes", [-1, 10**9])
@pytest.mark.parametrize("interpreter", ["no-such-program", "false"])
async def test_learning_goes_on_if_it_cannot_start(
    lane, monkeypatch, caplog, interpreter, large_bytes
):
    monkeypatch.setattr(reviews, "_THREAD_SECONDS", 0)
    monkeypatch.setattr(reviews, "_LARGE_MEMORY_BYTES", large_bytes)
    monkeypatch.setattr(sys, "executable", interpreter)
    for _ in range(4):
        await select(lane)
        assert not (await reviewed(lane)).encode({"device": "a"}).new_values
    assert caplog.text.count("review process") == 1


async def test_thompson_never_starts_it(lane, monkeypatch):
    monkeypatch.setattr(reviews, "_THREAD_SECONDS", 0)
    await admin.edit(lane, admin.Amendment({"context": (), "policy": "thompson"}))
    await asyncio.gather(*(lane.selector.select(Query(slots=2)) for _ in range(200)))
    assert (await reviewed(lane)).memory()
    assert children() == []


async def test_it_concludes_what_the_thread_does_and_its_death_loses_nothing(lane, monkeypatch):
    await select(lane)
    model, mirror = await reviewed(lane), lane.placement.mirror
    job = model, StoredMemory(), mirror.catalogue.evidence, Unread(), mirror.now_ms()
    _, on_the_thread = await lane.reviewer._reviews.run(*job)
    monkeypatch.setattr(reviews, "_LARGE_MEMORY_BYTES", -1)
    _, in_the_process = await lane.reviewer._reviews.run(*job)
    assert in_the_process == on_the_thread

    (first,) = children()
    first.suspend()
    await select(lane)
    await lane.reviewer.attend(await lane.placement.refresh())
    first.kill()
    learnt = (await reviewed(lane))._memory
    (second,) = children()
    assert second != first
    # Only the journal tells of a selection's device.
    devices = learnt.cells.features[1]
    assert learnt.cells.counts[1, devices > 0].sum() > 200
    assert learnt.cells.counts[1].sum() == pytest.approx(learnt.reviewed[0], rel=0.01)


@pytest.mark.parametrize(("workers", "stop"), [("1", signal.SIGTERM), ("2", signal.SIGINT)])
def test_a_stop_does_not_wait_for_it(needs_redis, start_service, workers, stop):
    service = start_service("--workers", workers, "--redis-deadline-ms", "10000")
    with httpx.Client(base_url=service.url, timeout=PATIENCE_SECONDS) as http:
        home = Caller(http, "home")
        home.put(ads=list(map(str, range(1_000))), context=["device"])
        batch = [{"ads": ["1"], "context": {"device": str(each)}} for each in range(1_000)]
        (child,) = wait_for(lambda: home.select_batch(*batch) and children(service.pid), "a start")
        child.suspend()
        home.select_batch(*batch)
    assert child.net_connections("tcp") == []
    assert not [each for each in child.open_files() if each.path.endswith(".lock")]

    service.descendants()
    os.killpg(service.pid, stop)
    assert service.process.wait(PATIENCE_SECONDS) == 0
    assert not is_running(child)
    assert re.findall("Traceback|ERROR|Warning|WARNING", service.log) == []
