"""Options and keys reach the workers."""

import httpx

from harness.servers import RedisServer


def test_options_come_from_the_environment(start_service):
    service = start_service(env={"ADPICK_IN_MEMORY": "1", "ADPICK_ALLOWED_HOST": "one,two"})

    def status(host):
        return httpx.get(f"{service.url}/placements", headers={"Host": host}).status_code

    assert (status("one"), status("two")) == (200, 200)
    assert 400 <= status("three") < 500
    assert service.descendants() == []
    assert "lost on exit" in service.log


def test_workers_get_every_key_and_log_no_secret(needs_redis, start_service, tmp_path):
    keys = {"ADPICK_API_KEY": "secret-old, secret-new,", "ADPICK_ADMIN_KEY": "secret-admin"}
    with RedisServer(tmp_path, "--requirepass", "secret-redis") as server:
        url = server.url.replace("//", "//:secret-redis@")
        service = start_service("--workers", "2", "--redis-url", url, env=keys)

        def status(key):
            headers = {"Authorization": f"Bearer {key}"}
            return httpx.post(f"{service.url}/select", json={}, headers=headers).status_code

        accepted = [status(f"secret-{name}") for name in ("old", "new", "admin")]
        assert accepted == [204, 204, 204]
        assert status("secret-wrong") == 401
        for worker in service.workers():
            assert "secret" not in " ".join(worker.cmdline())
        assert service.stop() == 0
    assert "secret" not in service.log
    assert "/select" not in service.log
