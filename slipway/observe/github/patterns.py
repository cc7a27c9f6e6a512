"""The patterns of rulesets and environments, which GitHub matches with Ruby's File.fnmatch and FNM_PATHNAME."""

import re

from wcmatch import glob


def matches(pattern: str, name: str) -> bool:
    """Only `**/` crosses a slash, so `a/**` is just `a/*`."""
    return glob.globmatch(name, re.sub(r"\*+$", "*", pattern), flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX)
