"""Who may call what."""

from collections.abc import Mapping
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException

from adpick.settings import Settings

_HEALTH_PATHS = {"/healthz", "/readyz"}
_PUBLIC_PATHS = {*_HEALTH_PATHS, "/", "/docs", "/openapi.json"}
_PUBLIC_FOLDER = "/static/"
_API_PATHS = {"/select", "/select/batch", "/reward", "/reward/batch", "/metrics"}
# Roles are bits, since one key may be listed under several variables.
_API, _READ, _ADMIN = 1, 2, 4
_KEY_NAMES = {_ADMIN: "an admin key", _API: "an API key", _READ: "a read key"}


class Access:
    """With keys, a request needs one. Without, it must not come from a foreign web page."""

    def __init__(self, settings: Settings) -> None:
        lists = {_API: settings.api_keys, _READ: settings.read_keys, _ADMIN: settings.admin_keys}
        self._keys = [(key.encode(), role) for role, keys in lists.items() for key in keys]
        self._allowed_hosts = {_host_name(name) for name in settings.allowed_hosts} - {""}
        self._is_own_host = lru_cache(maxsize=64)(self._names_this_service)

    def check(self, method: str, path: str, headers: Mapping[bytes, bytes]) -> int:
        """Refuses the request, or returns its caller's roles."""
        if not self._keys:
            if path not in _HEALTH_PATHS:
                self._check_browser(headers)
            return _ADMIN
        if path in _API_PATHS:
            accepted = _API | _ADMIN
        elif path in _PUBLIC_PATHS or path.startswith(_PUBLIC_FOLDER):
            return 0
        else:
            accepted = _ADMIN
        if method == "GET":
            accepted |= _READ

        authorization, roles = headers.get(b"authorization", b""), 0
        key = authorization[7:].strip()
        for known, role in self._keys:
            if compare_digest(key, known):
                roles |= role
        if not roles or authorization[:7].lower() != b"bearer ":
            raise HTTPException(
                401, "send a valid key as Authorization: Bearer", {"WWW-Authenticate": "Bearer"}
            )
        if not roles & accepted:
            names = " or ".join(name for role, name in _KEY_NAMES.items() if role & accepted)
            raise HTTPException(403, f"this call needs {names}", access_header(path, roles))
        return roles

    def _check_browser(self, headers: Mapping[bytes, bytes]) -> None:
        host, origin = headers.get(b"host"), headers.get(b"origin")
        # DNS rebinding: a page from a foreign name that resolves here would be same-origin.
        if host is not None and not self._is_own_host(host):
            raise HTTPException(
                403, "the Host is not this service's; admit it with --allowed-host, or set keys"
            )
        if origin is not None:
            site = origin.partition(b"://")[2]
            if site != host and not self._is_behind_proxy(host, site):
                raise HTTPException(403, "a page from another Origin may not call this service")

    def _is_behind_proxy(self, host: bytes | None, site: bytes) -> bool:
        """Whether `site` is an allowed name whose proxy put its own address in the Host."""
        name = _host_name(site.decode("latin-1"))
        return name in self._allowed_hosts and name != _host_name((host or b"").decode("latin-1"))

    def _names_this_service(self, host: bytes) -> bool:
        name = _host_name(host.decode("latin-1"))
        if name == "localhost" or name in self._allowed_hosts:
            return True
        try:
            # An IP address is safe, since DNS rebinding needs a name.
            ip_address(name)
        except ValueError:
            return False
        return True


def access_header(path: str, roles: int) -> dict[str, str]:
    """Tells the dashboard whether its key may change placements."""
    if not (path.startswith("/placements") and roles & (_READ | _ADMIN)):
        return {}
    return {"Adpick-Access": "admin" if roles & _ADMIN else "read"}


def _host_name(authority: str) -> str:
    try:
        return urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""
