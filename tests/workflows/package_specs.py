"""`release.packages` for tests: one written out, and as many as wanted generated."""

from hypothesis import strategies as st

_TORCH = {"torch": ["2.8", "2.9"]}
PACKAGES = {
    "lib": {},
    "lib-lite": {"env": {"PACKAGE_NAME": "lib-lite ${{ github.token }}"}},
    "lib.ops": {"path": "ops", "wheels": False},
    "lib-kernels": {
        "path": "kernels",
        "wheels": {"matrix": _TORCH, "image": "acme/builder:{torch}", "pool": "gpu", "run": "make", "to": "github"},
    },
    "lib-cpu": {"wheels": {"python": "3.12", "runner": ["ubuntu-24.04-arm"], "run": "pipx run cibuildwheel"}},
}


def packages(texts, commands):
    """`texts` and `commands` are strategies for what a user writes."""
    env = st.dictionaries(st.sampled_from(["NAME", "on"]), texts, max_size=1)
    places = [
        {"python": "3.12"},
        {"image": "acme/builder:1"},
        {"image": "acme/builder:1", "pool": "efa", "timeout_minutes": 400},
        {"image": "acme/builder:1", "runner": ["self-hosted"]},
    ]
    optional = {"matrix": st.just(_TORCH), "to": st.just("github"), "env": env}
    builds = st.builds(
        dict.__or__, st.sampled_from(places), st.fixed_dictionaries({"run": commands}, optional=optional)
    )
    package = st.fixed_dictionaries(
        {"wheels": builds | st.booleans()}, optional={"path": st.just("my ops"), "env": env}
    )
    return st.dictionaries(st.sampled_from(["lib", "Lib.Lite", "3"]), package, max_size=2)
