"""The example chat and the guide's routes, with each real SDK against a scripted server."""

import gc
import runpy

import pytest
from fastapi.testclient import TestClient

from examples.web.app import create_app
from examples.web.models import model_for
from examples.web.shop import Shop
from tests import fakes
from tests.docs.pages import DOCS, code_in
from tests.fakes import Reply
from tests.integrations.ai_sdk.support import post, texts, tool_parts, user

pytestmark = pytest.mark.slow


def point_at(url, monkeypatch):
    for name, address in (("ANTHROPIC", url), ("OPENAI", f"{url}/v1"), ("GOOGLE_GEMINI", url)):
        monkeypatch.setenv(f"{name}_BASE_URL", address)
        monkeypatch.setenv(f"{name.removeprefix('GOOGLE_')}_API_KEY", "none")


def test_one_chat_goes_through_every_provider(tmp_path, monkeypatch):
    monkeypatch.setattr(gc, "set_threshold", lambda *counts: None)
    script = [Reply(calls=[("c", "find_order", {"number": 1042})]), Reply("On the van.")] * 3
    with fakes.serve(script) as url:
        point_at(url, monkeypatch)
        for provider in ("anthropic", "openai", "gemini"):
            app = create_app(str(tmp_path / "store"), model_for(provider, ""), Shop(tmp_path))
            with TestClient(app, cookies={"user": "ann"}) as client:
                client.put("/api/chats/one", json={"title": "A tent"})
                sent = client.post("/api/chats/one/messages", json=post(user("Where is 1042?", provider)))
                assert '"finishReason":"stop"' in sent.text
                shown = client.get("/api/chats/one/messages").json()["messages"]
    assert texts(shown) == ["Where is 1042?", "On the van."] * 3
    assert {tool_parts(one)[0]["output"]["item"] for one in shown[1::2]} == {"Two-person tent"}


def test_a_provider_with_no_key_is_refused_by_name():
    with pytest.raises(ValueError, match="set OPENAI_API_KEY"):
        model_for("openai", "")


def test_the_guides_routes_serve_a_chat(tmp_path, monkeypatch):
    (program := tmp_path / "guide.py").write_text("\n".join(code_in(DOCS / "guides" / "web-server.md")))
    monkeypatch.chdir(tmp_path)
    with fakes.serve([Reply("Hello.")]) as url:
        point_at(url, monkeypatch)
        with TestClient(runpy.run_path(str(program))["app"]) as client:
            sent = client.post("/api/chat/one", json=post(user("Hi.")))
            assert sent.headers["x-vercel-ai-ui-message-stream"] == "v1" and "text-delta" in sent.text
            assert texts(client.get("/api/chat/one").json()) == ["Hi.", "Hello."]
            assert '"delta":"Hello."' in client.get("/api/chat/one/stream").text
            assert client.post("/api/chat/one/stop").json() is False
            assert client.post("/api/chat/one", content=b"{").status_code == 400
