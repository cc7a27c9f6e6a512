"""The vendors' limits on requests. They share no code with the controller's pacing, which they judge."""

import math
from collections import deque

from slipway.controller.services.session import Response

POINTS_A_MINUTE, REQUESTS_AN_HOUR = 900, 5000
LAUNCH_BURST, LAUNCHES_A_SECOND = 5, 2


class GitHubLimits:
    """A read is one point and a write five, whatever the answer. The hourly limit leaves out answers of 304."""

    def __init__(self, world):
        self.world, self.limited_until = world, 0
        self.most_points = self.most_reads = 0
        """In any 60 seconds."""
        self._recent, self._points, self._reads = deque(), 0, 0
        self._used, self._reset = 0, 0

    def refusal(self, method):
        world, now = self.world, self.world.now
        self._note(method)
        if now < self.limited_until:
            world.seen["asked while rate-limited"] += now > self.limited_until - 59.7  # Not already on its way.
        elif self._points > POINTS_A_MINUTE:
            world.violated("rate limit", f"{self._points} points in a minute")
            self.limited_until = now + 60
        elif method != "GET" and world.strikes("throttle"):
            self.limited_until = now + 60
        if now < self.limited_until:
            return Response(403, {"retry-after": str(self.limited_until - now)}, {"message": "secondary rate limit"})
        if now >= self._reset:
            self._used, self._reset = 0, now + 3600
        if self._used >= REQUESTS_AN_HOUR:
            world.seen["hourly limit"] += 1
            return Response(403, self._headers(), {"message": "API rate limit exceeded for installation"})
        return None

    def use(self, requests):
        self._used += requests

    def counted(self, reply):
        self.use(reply.status != 304)
        return Response(reply.status, {**reply.headers, **self._headers()}, reply.body)

    def _headers(self):
        return {"x-ratelimit-remaining": str(REQUESTS_AN_HOUR - self._used), "x-ratelimit-reset": str(self._reset)}

    def _note(self, method):
        while self._recent and self._recent[0][0] <= self.world.now - 60:
            _, points = self._recent.popleft()
            self._points, self._reads = self._points - points, self._reads - (points == 1)
        points = 1 if method == "GET" else 5
        self._recent.append((self.world.now, points))
        self._points, self._reads = self._points + points, self._reads + (points == 1)
        self.most_points, self.most_reads = max(self.most_points, self._points), max(self.most_reads, self._reads)


class LaunchLimit:
    """EC2's token bucket for RunInstances. It is the account's, so a test can lower `refill` as others' use would."""

    def __init__(self, world):
        self.world, self.refill = world, LAUNCHES_A_SECOND
        self._tokens, self._at = LAUNCH_BURST, world.now

    def allows(self):
        self._tokens = min(self._tokens + (self.world.now - self._at) * self.refill, LAUNCH_BURST)
        self._at = self.world.now
        allowed = self._tokens >= 1 or math.isclose(self._tokens, 1, abs_tol=1e-3)
        self._tokens -= allowed
        if not allowed and self.refill == LAUNCHES_A_SECOND:
            self.world.violated("unpaced", "EC2 throttled a launch, with the whole limit to itself")
        self.world.seen["throttled launch"] += not allowed
        return allowed
