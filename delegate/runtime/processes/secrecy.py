"""Telling a variable that holds a key or a password by its name."""

import re

_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|TOKEN|SECRET|PASSWORD|PAT)(_(?!FILE|PATH|URL)|$)")


def is_named_like_secret(variable: str) -> bool:
    return _SECRET_NAME.search(variable.upper()) is not None
