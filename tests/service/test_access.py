from urllib.parse import urlencode

import httpx
import pytest

from harness.servers import Service

KEYS = {
    "ADPICK_API_KEY": "old-api-key, new-api-key, api-and-read-key",
    "ADPICK_READ_KEY": "the-read-key, api-and-read-key",
    "ADPICK_ADMIN_KEY": "the-admin-key",
}
OPEN = {"/healthz", "/readyz"}
FOR_AD_SERVERS = {"/select", "/select/batch", "/reward", "/reward/batch", "/metrics"}


def operations(url):
    """Every operation in the OpenAPI document with its example, ordered so that each can work."""
    document = httpx.get(f"{url}/openapi.json").json()
    found = []
    for template, methods in document["paths"].items():
        for method, operation in methods.items():
            in_path = [p for p in operation.get("parameters", []) if p["in"] == "path"]
            path = template.format(**{p["name"]: p["schema"]["examples"][0] for p in in_path})
            required = [p for p in operation.get("parameters", []) if p.get("required")]
            if query := {
                p["name"]: "spring" if "campaigns" in path else "b"
                for p in required
                if p["in"] == "query"
            }:
                path += f"?{urlencode(query)}"
            body = None
            if request := operation.get("requestBody"):
                schema = request["content"]["application/json"]["schema"]
                names = [form["$ref"].split("/")[-1] for form in schema.get("oneOf", [schema])]
                forms = [document["components"]["schemas"][name] for name in names]
                # No example of a decision id could be a real one.
                examples = [example for form in forms for example in form.get("examples", [])]
                body = next(example for example in examples if "decision_id" not in example)
            found.append((method, path, body))
    deletes = sorted((call for call in found if call[0] == "delete"), reverse=True)
    return [call for call in found if call not in deletes] + deletes


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("keyed"), "--in-memory", env=KEYS) as service:
        yield service


@pytest.mark.parametrize(
    ("authorization", "ad_server_refusal", "admin_refusal"),
    [
        (None, 401, 401),
        ("Bearer wrong-key", 401, 401),
        ("Bearer", 401, 401),
        ("Bearer the-admin", 401, 401),
        ("Basic the-admin-key", 401, 401),
        (b"Bearer \xff", 401, 401),
        ("Bearer old-api-key", None, 403),
        ("bearer new-api-key", None, 403),
        ("Bearer the-admin-key", None, None),
    ],
)
def test_each_route_with_each_key(keyed, authorization, ad_server_refusal, admin_refusal):
    """Where a call is let through, its example from the OpenAPI document must work."""
    headers = {"Authorization": authorization} if authorization else {}
    with httpx.Client(base_url=keyed.url, headers=headers) as http:
        for method, path, body in operations(keyed.url):
            refusal = ad_server_refusal if path in FOR_AD_SERVERS else admin_refusal
            response = http.request(method, path, json=body)
            if refusal is None or path in OPEN:
                assert response.is_success, (method, path, response.text)
            else:
                assert response.status_code == refusal, (method, path)
                assert response.json()["detail"]
        assert http.get("/docs").status_code == 200
    assert "-key" not in keyed.log


@pytest.mark.parametrize("key", ["the-read-key", "api-and-read-key"])
def test_the_read_key_may_use_every_get_and_nothing_else(keyed, connect, key):
    admin = connect(keyed.url, headers={"Authorization": "Bearer the-admin-key"})
    admin.put(ads=["a", "b"])
    reader = connect(keyed.url, headers={"Authorization": f"Bearer {key}"})
    for method, path, body in operations(keyed.url):
        response = reader.http.request(method, path, json=body)
        if method == "get":
            assert response.status_code == 200, (path, response.text)
        elif path in FOR_AD_SERVERS and key == "api-and-read-key":
            assert response.status_code not in (401, 403), path
        else:
            assert response.status_code == 403, (method, path)
    assert admin.counts() == {"a": (0, 0, 0), "b": (0, 0, 0)}


def test_replies_under_placements_say_whether_the_key_may_write(keyed, service):
    def access(url, key, method, path):
        response = httpx.request(method, url + path, headers={"Authorization": f"Bearer {key}"})
        return response.headers.get("Adpick-Access")

    calls = [("GET", "/placements"), ("GET", "/placements/none"), ("DELETE", "/placements/none")]
    levels = {"the-read-key": "read", "the-admin-key": "admin", "old-api-key": None, "wrong": None}
    for call in calls:
        assert {key: access(keyed.url, key, *call) for key in levels} == levels
        assert access(service.url, "unneeded", *call) == "admin"


def test_a_read_key_alone_turns_keys_on(start_service):
    url = start_service("--in-memory", env={"ADPICK_READ_KEY": "the-read-key"}).url
    assert httpx.post(f"{url}/select").status_code == 401
    assert httpx.get(f"{url}/placements").status_code == 401


def test_without_keys_foreign_pages_can_neither_read_nor_change(start_service, connect):
    service = start_service("--in-memory", "--allowed-host", "Ads.Internal")
    default = connect(service.url, "default")
    foreign = [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:1"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "rebound.example"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "ads.internal:8000", "Origin": "http://ads.internal:1"},
    ]
    for method, path, body in operations(service.url):
        for headers in foreign:
            response = default.http.request(method, path, json=body, headers=headers)
            assert response.status_code == (200 if path in OPEN else 403), (path, headers)
    assert default.counts() == {}

    for headers in [
        {"Origin": service.url},
        {"Host": "localhost:8000", "Origin": "http://localhost:8000"},
        {"Host": "[::1]:8000"},
        {"Host": "ads.internal:8000"},
        {"Origin": "https://ads.internal"},
    ]:
        assert default.http.get("/placements", headers=headers).status_code == 200, headers
