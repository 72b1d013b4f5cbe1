"""Creates the template's tables, queues, topic and secrets in moto."""

import json

from tests.harness.template import Stack, resources


def provision(client, settings):
    """`client` makes a boto3 client; `settings` are the sandbox's."""
    stack = Stack(
        {
            "UpstreamRepo": settings["UPSTREAM_REPO"],
            "GitHubAppId": settings["GITHUB_APP_ID"],
            "AllowlistUrl": settings["ALLOWLIST_URL"],
            "PolicyUrl": settings.get("POLICY_URL", ""),
            "GitHubServerUrl": settings.get("GITHUB_SERVER_URL", "https://github.com"),
            "GitHubClientId": settings.get("GITHUB_APP_CLIENT_ID", ""),
            "PublicUrl": settings.get("PUBLIC_URL", ""),
            "Api.ApiEndpoint": "https://api.example",
            "AdminTeam": settings.get("ADMIN_TEAM", ""),
            "GitHubApiUrl": settings["GITHUB_API_URL"],
            "CiProvidersUrl": settings.get("CI_PROVIDERS_URL", ""),
            "HudApiUrl": settings.get("HUD_API_URL", ""),
            "BuildkiteOidcIssuer": settings["BUILDKITE_OIDC_ISSUER"],
            "GitHubOidcIssuer": settings["GITHUB_OIDC_ISSUER"],
        }
    )
    for name, table in resources("AWS::DynamoDB::Table").items():
        wanted = ("AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes", "BillingMode")
        made = client("dynamodb").create_table(TableName=name, **{key: table[key] for key in wanted})
        stack.values |= {name: name, f"{name}.Arn": made["TableDescription"]["TableArn"]}

    # Dead-letter queues first, since the others name them.
    for name, queue in sorted(resources("AWS::SQS::Queue").items(), key=lambda pair: "RedrivePolicy" in pair[1]):
        attributes = {key: json.dumps(value) for key, value in stack.resolve(queue).items()}
        url = client("sqs").create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
        arn = client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
        stack.values |= {name: url, f"{name}.Arn": arn}

    for name in resources("AWS::SNS::Topic"):
        stack.values[name] = client("sns").create_topic(Name=name)["TopicArn"]

    values = {"WebhookSecret": settings["GITHUB_APP_SECRET"], "PrivateKeySecret": settings["GITHUB_APP_PRIVATE_KEY"]}
    values["ClientSecret"] = settings.get("GITHUB_APP_CLIENT_SECRET", "unset")
    values["HudKeySecret"] = settings.get("HUD_BOT_KEY", "unset")
    for name in resources("AWS::SecretsManager::Secret"):
        stack.values[name] = client("secretsmanager").create_secret(Name=name, SecretString=values[name])["ARN"]
    return stack
