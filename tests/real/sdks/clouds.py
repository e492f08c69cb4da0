"""Send a conversation with a cloud's own package, or check what omp has signed.

The argument names a function, whose arguments are a JSON object on stdin. Its result is printed.
"""

import json
import os
import sys
from pathlib import Path
from urllib.parse import parse_qsl

ACCOUNT = Path("account.json")
# What the packages themselves add to a body, or move to the address.
ENVELOPE = ("model", "stream", "anthropic_version")


def send(resource, model, body, **extra):
    fields = {name: value for name, value in body.items() if name not in ENVELOPE}
    with resource.create(model=model, stream=True, **fields, **extra) as events:
        return len(list(events))


def bedrock(server, model, body):
    from anthropic import AnthropicBedrockMantle

    return send(AnthropicBedrockMantle(base_url=f"{server}/anthropic").messages, model, body)


def verify_signature(url, headers, body, service):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import EnvProvider

    headers = dict(headers)
    names = headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
    assert {"host", "x-amz-date", "x-amz-security-token"} <= set(names)
    request = AWSRequest("POST", url, {name: headers[name] for name in names}, body.encode())
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(EnvProvider().load(), service, os.environ["AWS_REGION"])
    text = signer.string_to_sign(request, signer.canonical_request(request))
    signer._inject_signature_to_request(request, signer.signature(text, request))
    return request.headers["Authorization"] == headers["authorization"]


def make_service_account(server):
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    account = {
        "type": "service_account",
        "project_id": "shop",
        "private_key_id": "first",
        "private_key": pem.decode(),
        "client_email": "omp@shop.invalid",
        "token_uri": f"{server}/token",
    }
    ACCOUNT.write_text(json.dumps(account))


def service_account():
    """The account's token alone. With the account itself, the package would ask Google about it."""
    from google.auth.transport.requests import Request
    from google.oauth2.credentials import Credentials
    from google.oauth2.service_account import Credentials as Account

    scopes = ["https://www.googleapis.com/auth/cloud-platform"]
    account = Account.from_service_account_file(ACCOUNT, scopes=scopes)
    account = account.with_quota_project_from_environment()
    account.refresh(Request())
    return Credentials(account.token, quota_project_id=account.quota_project_id)


def verify_assertion(form):
    """All of a request for a token that does not depend on the time, if its signature is good."""
    from cryptography.hazmat.primitives import serialization
    from google.auth import jwt

    fields = dict(parse_qsl(form))
    token = fields.pop("assertion")
    pem = json.loads(ACCOUNT.read_text())["private_key"].encode()
    key = serialization.load_pem_private_key(pem, None).public_key()
    public = key.public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    claims = jwt.decode(token, certs=public)
    claims["lifetime"] = claims.pop("exp") - claims.pop("iat")
    return [fields, jwt.decode_header(token), claims]


def vertex_gemini(server, model, body):
    from google import genai

    client = genai.Client(
        vertexai=True,
        project="shop",
        location="us-east5",
        credentials=service_account(),
        http_options={"base_url": server},
    )
    config = {
        **body["generationConfig"],
        "systemInstruction": body["systemInstruction"],
        "tools": body["tools"],
    }
    chunks = client.models.generate_content_stream(
        model=model, contents=body["contents"], config=config
    )
    return len(list(chunks))


def vertex_claude(server, model, body):
    from anthropic import AnthropicVertex

    client = AnthropicVertex(
        region="us-east5", project_id="shop", credentials=service_account(), base_url=f"{server}/v1"
    )
    # omp speaks the first version of the protocol, and the package a later one unless it is told.
    version = {"anthropic_version": "vertex-2023-10-16"}
    return send(client.messages, model, body, extra_body=version)


def azure_dated(server, model, body):
    from openai import AzureOpenAI

    client = AzureOpenAI(azure_endpoint=server, api_version="2025-04-01-preview")
    return send(client.responses, model, body)


def azure_v1(server, model, body):
    from openai import AzureOpenAI, omit

    client = AzureOpenAI(base_url=f"{server}/openai/v1", api_version="v1")
    return send(client.responses, model, body, extra_query={"api-version": omit})


def foundry(server, model, body):
    from anthropic import AnthropicFoundry

    if token := os.environ.get("AZURE_OPENAI_AD_TOKEN"):
        credential = {"azure_ad_token_provider": lambda: token}
    else:
        credential = {"api_key": os.environ["AZURE_OPENAI_API_KEY"]}
    client = AnthropicFoundry(base_url=f"{server}/anthropic", **credential)
    return send(client.messages, model, body)


def stay_on_loopback(event, arguments):
    """End the process before a package reaches any other host, even from a thread of its own."""
    if event in ("socket.getaddrinfo", "socket.connect"):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        if host != "127.0.0.1":
            print(f"a package tried to reach {host}", file=sys.stderr, flush=True)
            os._exit(1)


if __name__ == "__main__":
    sys.addaudithook(stay_on_loopback)
    print(json.dumps(globals()[sys.argv[1]](**json.load(sys.stdin)), sort_keys=True))
