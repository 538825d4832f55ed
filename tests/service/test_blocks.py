from adpick.engine import admin
from adpick.engine.engine import Engine
from adpick.settings import Settings
from adpick.store.writes import SelectionRun
from harness.servers import wait_for


async def test_selections_written_after_their_window_leave_no_block(redis_server):
    redis = redis_server.client()
    async with Engine.running(Settings(redis_server.url, redis_deadline_ms=10_000)) as engine:
        placement = engine.lane("home").placement
        mirror = await admin.edit(engine.lane("home"), admin.Amendment(ads={"a": {}}))
        cells = {(mirror.ad("a").number, "a", 0, False, 0, 0, 0): 1}

        async def write(block, first, expires_ms):
            run = SelectionRun("held", mirror.head, 0, 0, 0, block, first, expires_ms, cells, [1])
            return await engine.store.counting.sync(placement.keys, mirror.head, 0, run)

        soon = mirror.now_ms() + 300
        await write(1, 0, soon + 3_600_000)
        await write(2, 0, soon)
        wait_for(lambda: not redis.exists(placement.keys.block(2)), "the block to expire")
        changes = await write(2, 1, soon)
    assert changes.total.selections == 3
    assert redis.keys("*:block:*") == [placement.keys.block(1)]
