"""Which S3 service to ask, and with whose keys. botocore finds both as AWS's own tools do."""

import functools
import os
import re
import ssl
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from delegate.runtime.errors import SetupError

if TYPE_CHECKING:
    from botocore.session import Session

_ENDPOINT = re.compile(
    r"https?://([\w.-]+|\[[0-9a-f:]+\])(:(?P<port>\d{1,5}))?(/[\w./-]*)?", re.ASCII
)


class Account(NamedTuple):
    endpoint: str | None
    """None for Amazon's own."""
    region: str
    access_key: str
    secret_key: str
    token: str | None
    ca_bundle: str | None = None
    """A file of further certificates to trust."""

    def __repr__(self) -> str:
        return f"Account({self.service})"

    @property
    def service(self) -> str:
        return self.endpoint or f"Amazon S3 in {self.region}"

    @property
    def url(self) -> str:
        return self.endpoint or f"https://s3.{self.region}.amazonaws.com"

    def certificates(self) -> str | None:
        """The text of `ca_bundle`."""
        if not self.ca_bundle:
            return None
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(self.ca_bundle)
        except OSError as error:
            raise SetupError(
                f"{self.ca_bundle} is no file of PEM certificates ({error.strerror}). Correct "
                "AWS_CA_BUNDLE, or the profile's `ca_bundle`."
            ) from error
        return Path(self.ca_bundle).read_text("ascii", errors="ignore")


def current_account() -> Account:
    """Keys that expire, as a role's do, are renewed in time."""
    from botocore.exceptions import BotoCoreError, ClientError

    variables = {name: text for name, text in os.environ.items() if name.startswith("AWS_")}
    try:
        session, profile = _session(frozenset(variables.items()))
        credentials = session.get_credentials()
        keys = credentials and credentials.get_frozen_credentials()
        endpoint = _endpoint(session, profile, variables)
    except (BotoCoreError, ClientError, RuntimeError) as error:
        raise SetupError(f"The keys and settings for S3 cannot be loaded: {error}") from error
    if not keys:
        raise SetupError(
            "There are no keys for S3. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a "
            "profile of ~/.aws in AWS_PROFILE, or give this machine a role."
        )

    def first(*names: str) -> str | None:
        return next(filter(None, map(variables.get, names)), None)

    region = first("AWS_REGION", "AWS_DEFAULT_REGION") or profile.get("region") or "us-east-1"
    bundle = session.get_config_variable("ca_bundle")
    return _well_formed(
        Account(endpoint, region, keys.access_key, keys.secret_key, keys.token, bundle)
    )


def _endpoint(session: "Session", profile: dict[str, Any], variables: dict[str, str]) -> str | None:
    from botocore.configprovider import ConfiguredEndpointProvider

    if session.get_config_variable("ignore_configured_endpoint_urls"):
        return None
    standard = ConfiguredEndpointProvider(session.full_config, profile, "s3", variables)
    # Many providers' guides have it under `s3 =`, where only a plugin of AWS's CLI looks.
    nested = profile["s3"] if isinstance(profile.get("s3"), dict) else {}
    found = standard.provide() or variables.get("AWS_ENDPOINT") or nested.get("endpoint_url")
    return str(found) if found else None


def _well_formed(account: Account) -> Account:
    """Checked here, since obstore panics at a value that cannot go into a request."""
    found = _ENDPOINT.fullmatch(account.endpoint or "")
    if account.endpoint and (not found or int(found["port"] or 0) >= 2**16):
        raise SetupError(
            f"The S3 endpoint {account.endpoint!r:.80} is not a URL such as https://HOST:PORT. "
            "Correct AWS_ENDPOINT_URL."
        )
    if not re.fullmatch(r"[\w-]+", account.region, re.ASCII):
        raise SetupError(f"{account.region!r:.40} is not a region. Correct AWS_REGION.")
    if not re.fullmatch("[ -~]*", f"{account.access_key}{account.secret_key}{account.token}"):
        raise SetupError(
            "A key for S3 holds a line ending, or some other character that no key has. Correct "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY or AWS_SESSION_TOKEN."
        )
    return account


@functools.cache
def _session(_variables: object) -> tuple["Session", dict[str, Any]]:
    """Cached by the `AWS_*` variables, since a session reads them only once."""
    from botocore.session import Session

    session = Session()
    return session, session.get_scoped_config()
