"""The GitHub client of the program, the commands and previews. Like the provider, it is set up by the environment."""

import copy
import os
import time
from typing import Any

import httpx
import jwt

from slipway.errors import UserError

APP_VARIABLES = ("GITHUB_APP_ID", "GITHUB_APP_INSTALLATION_ID", "GITHUB_APP_PEM_FILE")
GRANT = "Grant that in the App's settings, then accept the change on the organization's installation"
_ATTEMPTS = 5
_LONGEST_WAIT_SECONDS = 120


class GitHubError(UserError):
    def __init__(self, reply: httpx.Response) -> None:
        self.status = reply.status_code
        is_json = "json" in reply.headers.get("content-type", "")
        said = reply.json() if is_json else {"message": reply.reason_phrase}
        errors = [said["errors"]] if isinstance(said.get("errors"), str) else said.get("errors") or ()
        details = (each.get("message") if isinstance(each, dict) else each for each in errors)
        self.reason = ": ".join(filter(None, [said.get("message"), *details]))
        super().__init__(f"GitHub answered {self.status} to {reply.request.method} {reply.url.path}: {self.reason}")


class GitHubApi:
    """Acts with `token`, or else as the App in GITHUB_APP_*, or else with GITHUB_TOKEN."""

    def __init__(self, owner: str, token: str | None = None, *, url: str | None = None) -> None:
        self.owner = owner
        self.installation: dict[str, Any] | None = None
        """The App's installation, with its `app_id`, `account` and `permissions`. None under GITHUB_TOKEN."""
        self._version = "2022-11-28"
        headers = {"Accept": "application/vnd.github+json"}
        self._http = httpx.Client(base_url=url or rest_url(), headers=headers, timeout=60, follow_redirects=True)
        if token is None:
            token = self._sign_in() if all(map(os.environ.get, APP_VARIABLES)) else os.environ.get("GITHUB_TOKEN")
        if not token:
            raise UserError(f"no GitHub credentials. Set {', '.join(APP_VARIABLES)} to those of the deploy App")
        self._http.headers["Authorization"] = f"Bearer {token}"

    def at_version(self, version: str) -> "GitHubApi":
        """Return a client with the same connections and credentials, for another version of GitHub's API."""
        other = copy.copy(self)
        other._version = version
        return other

    def get(self, path: str, **query: str | int) -> Any:
        """The reply's JSON, or None if there is no such thing."""
        reply = self.send("GET", path, params=query)
        return None if reply.status_code == httpx.codes.NOT_FOUND else _checked(reply).json()

    def pages(self, path: str, key: str | None = None, per_page: int = 100, **query: str | int) -> list[Any]:
        """Every item of a listing. `key` names the list where the reply is an object."""
        items: list[Any] = []
        page = 1
        while reply := self.get(path, **query, per_page=per_page, page=page):
            items += (found := reply[key] if key else reply)
            if len(found) < per_page:
                break
            page += 1
        return items

    def call(self, method: str, path: str, **options: Any) -> Any:
        """The reply's JSON. Any refusal is an error."""
        reply = _checked(self.send(method, path, **options))
        return reply.json() if reply.content else None

    def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Tries again after a server error or a short rate limit."""
        for attempt in range(_ATTEMPTS):
            last = attempt == _ATTEMPTS - 1
            try:
                reply = self._http.request(method, path, headers={"X-GitHub-Api-Version": self._version}, **options)
            except httpx.TransportError as error:
                if last:
                    raise UserError(f"cannot reach GitHub at {self._http.base_url}: {error}") from None
                time.sleep(0.25 * 2**attempt)
                continue
            wait = _wait_asked_for(reply, attempt)
            if wait is None or (last and reply.is_server_error):
                break
            if last or wait > _LONGEST_WAIT_SECONDS:
                raise UserError(_about_the_limit(reply, wait))
            time.sleep(wait)
        return reply

    def _sign_in(self) -> str:
        app_id, installation_id, private_key = (os.environ[name] for name in APP_VARIABLES)
        app = GitHubApp(self.owner, app_id, private_key, key_name="GITHUB_APP_PEM_FILE")
        self.installation = app.api.call("GET", f"/app/installations/{installation_id}")
        return app.token(installation_id)


class GitHubApp:
    """An App that has proved who it is. It can look up its installations, and mint a token for one."""

    def __init__(self, owner: str, app_id: str, private_key: str, *, key_name: str, url: str | None = None) -> None:
        """`key_name` tells the admin where the key came from, if it is not one."""
        if not private_key.strip():
            raise UserError(f"{key_name} is missing")
        now = int(time.time())
        claims = {"iss": app_id, "iat": now - 60, "exp": now + 300}
        try:
            app_jwt = jwt.encode(claims, private_key.replace("\\n", "\n"), "RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise UserError(f"{key_name} is not the text of an RSA private key. Give the text, not a path") from None
        self.api = GitHubApi(owner, app_jwt, url=url)

    def installation(self) -> Any:
        """Return the App's installation on the organization, or None if it is not installed there."""
        return self.api.get(f"/orgs/{self.api.owner}/installation")

    def token(self, installation_id: int | str) -> str:
        """Mint a token that acts as the installation for an hour."""
        return str(self.api.call("POST", f"/app/installations/{installation_id}/access_tokens")["token"])


def rest_url() -> str:
    return (os.environ.get("GITHUB_BASE_URL") or "https://api.github.com").rstrip("/")


def web_url() -> str:
    """Return the address of the site that people use, which is the API's without `api`."""
    return rest_url().replace("://api.", "://")


def _checked(reply: httpx.Response) -> httpx.Response:
    if not reply.is_success:
        raise GitHubError(reply)
    return reply


def _wait_asked_for(reply: httpx.Response, attempt: int) -> float | None:
    if reply.is_server_error:
        return float(0.25 * 2**attempt)
    if reply.status_code not in (httpx.codes.FORBIDDEN, httpx.codes.TOO_MANY_REQUESTS):
        return None
    if "retry-after" in reply.headers:
        return float(reply.headers["retry-after"])
    if reply.headers.get("x-ratelimit-remaining") == "0":
        return max(float(reply.headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    # A secondary limit need not say how long it lasts. GitHub then asks for a minute, and longer each time.
    is_limit = reply.status_code == httpx.codes.TOO_MANY_REQUESTS or "rate limit" in reply.text
    return float(60 * 2**attempt) if is_limit else None


def _about_the_limit(reply: httpx.Response, wait: float) -> str:
    if "retry-after" in reply.headers or reply.headers.get("x-ratelimit-remaining") == "0":
        return f"GitHub's rate limit is used up. Run this again in {max(wait / 60, 1):.0f} minutes"
    return "GitHub's secondary rate limit has not lifted. It allows 500 writes an hour, so run this again in an hour"
