"""Signs a GitHub App's JWT."""


def app_jwt(app_id: str, private_key: str, now: float) -> str:
    # Imported here, so that the webhook starts without it, and ending overdue machines never depends on it.
    import jwt

    claims = {"iss": app_id, "iat": int(now) - 60, "exp": int(now) + 9 * 60}
    try:
        return jwt.encode(claims, private_key.replace("\\n", "\n"), "RS256")
    except (jwt.InvalidKeyError, AttributeError, TypeError, ValueError):
        raise ValueError("RUNNER_APP_PRIVATE_KEY is not the .pem file of a GitHub App's private key") from None
