"""Runs the shop example's agent through Remit, with only the standard library."""

import json
import os
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

URL = os.environ.get("REMIT_URL", "http://127.0.0.1:7410")
CREDENTIAL = os.environ["REMIT_CREDENTIAL"]


def send(method, path, bearer, body=None):
    headers = {
        "Authorization": f"Bearer {bearer}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    data = None if body is None else json.dumps(body).encode()
    try:
        with urlopen(Request(URL + path, data, headers, method=method), timeout=60) as response:
            return None if response.status == 204 else json.load(response)
    except HTTPError as error:
        sys.exit(f"{method} {path}: {error.code} {error.read().decode()}")


def call(grant, tool, **arguments):
    """The model's side: it holds only the grant's token."""
    params = {"name": tool, "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    result = send("POST", "/mcp", grant["token"], message)["result"]
    refusal = result.get("_meta", {}).get("remit/refusal")
    print(f"{grant['step']}: {tool}:", refusal["code"] if refusal else result["content"][0]["text"])


grant = send("POST", "/v1/runs", CREDENTIAL, {"user": "support-1", "inputs": {"order": "A-17"}})
run = f"/v1/runs/{grant['run']}"
try:
    call(grant, "shop__get_order", order_id="B-42")
    call(grant, "shop__refund", order_id="A-17", amount=40)
    grant = send("POST", f"{run}/steps", CREDENTIAL, {"step": "settle"})
    call(grant, "shop__refund", order_id="A-17", amount=40)
finally:
    send("DELETE", run, CREDENTIAL)
