"""A deployed stack, through the operator's own AWS credentials."""

from collections.abc import Iterator
from contextlib import contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from crcr.core.errors import Unavailable
from crcr.core.settings import CLIENT_SECRET, HUD_KEY, PRIVATE_KEY, WEBHOOK_SECRET

NO_APP_YET = "0"
SECRET_OUTPUTS = {
    WEBHOOK_SECRET[0]: "WebhookSecretArn",
    CLIENT_SECRET[0]: "ClientSecretArn",
    PRIVATE_KEY[0]: "PrivateKeySecretArn",
}
# `crcr setup` does not write the HUD's key.
_READABLE_SECRETS = SECRET_OUTPUTS | {HUD_KEY[0]: "HudKeySecretArn"}
_PARAMETERS = {
    "UPSTREAM_REPO": "UpstreamRepo",
    "GITHUB_APP_ID": "GitHubAppId",
    "ALLOWLIST_URL": "AllowlistUrl",
    "POLICY_URL": "PolicyUrl",
    "CI_PROVIDERS_URL": "CiProvidersUrl",
    "HUD_API_URL": "HudApiUrl",
    "ADMIN_TEAM": "AdminTeam",
    "GITHUB_SERVER_URL": "GitHubServerUrl",
    "GITHUB_API_URL": "GitHubApiUrl",
    "PUBLIC_URL": "PublicUrl",
}
_CLIENTS = Config(connect_timeout=5, read_timeout=15, retries={"mode": "standard"})


class DeployedStack:
    def __init__(self, name: str, region: str | None) -> None:
        self.name = name
        with _attempt(f"read the stack {name}"):
            session = boto3.Session(region_name=region)
            stack = session.client("cloudformation", config=_CLIENTS).describe_stacks(StackName=name)["Stacks"][0]
            self._secrets = session.client("secretsmanager", config=_CLIENTS)
        self._outputs = {each["OutputKey"]: each["OutputValue"] for each in stack.get("Outputs", [])}
        if missing := [output for output in ("Url", *SECRET_OUTPUTS.values()) if output not in self._outputs]:
            raise Unavailable(
                f"the stack {name} has no output {missing[0]}: it is not crcr's, or not deployed yet "
                f"(its status is {stack['StackStatus']})"
            )
        parameters = {each["ParameterKey"]: each["ParameterValue"] for each in stack.get("Parameters", [])}
        # By the names that `crcr serve` knows them by, and without the secrets.
        self.settings = {setting: parameters.get(parameter, "") for setting, parameter in _PARAMETERS.items()}
        self.settings["PUBLIC_URL"] = self.settings["PUBLIC_URL"] or self._outputs["Url"]

    def secret(self, setting: str) -> str:
        """Empty if it has no value yet."""
        with _attempt(f"read the secret {_READABLE_SECRETS[setting]}"):
            try:
                value = self._secrets.get_secret_value(SecretId=self._arn(setting))
            except self._secrets.exceptions.ResourceNotFoundException:
                return ""
        return str(value.get("SecretString") or value.get("SecretBinary", b"").decode()).strip()

    def put_secret(self, setting: str, value: str) -> None:
        self._put(setting, value, "AWSCURRENT")

    def try_writing_secrets(self) -> None:
        """With versions that nothing reads. A secret's first version is always current, but blank reads as empty."""
        for setting in SECRET_OUTPUTS:
            self._put(setting, " ", "crcr-write-test")

    def _put(self, setting: str, value: str, stage: str) -> None:
        with _attempt(f"write the secret {SECRET_OUTPUTS[setting]}"):
            self._secrets.put_secret_value(SecretId=self._arn(setting), SecretString=value, VersionStages=[stage])

    def _arn(self, setting: str) -> str:
        return str(self._outputs[_READABLE_SECRETS[setting]])


@contextmanager
def _attempt(what: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise Unavailable(f"cannot {what}: {error}") from error
