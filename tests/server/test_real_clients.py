"""The clients that people use, against a tiny model with a script. CI installs them in a folder of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.scripts import follow_script, two_steps


@pytest.fixture
def python_with_clients(tmp_path):
    folder = os.environ.get("EDGESPEC_TEST_CLIENTS")
    if not folder:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("EDGESPEC_TEST_CLIENTS names no folder of clients")

    def run(served, *arguments):
        listed = {"model_id": "local", "model_name": "tiny", "api_base": f"{served.url}/v1", "api_key_name": "local"}
        abilities = {"supports_schema": True, "supports_tools": True}
        (tmp_path / "extra-openai-models.yaml").write_text(json.dumps([listed | abilities]))
        (tmp_path / "keys.json").write_text('{"local": "k3y"}')
        addresses = {"OLLAMA_HOST": served.url, "OPENAI_BASE_URL": f"{served.url}/v1", "NO_PROXY": "*"}
        settings = {"PYTHONPATH": folder, "LLM_USER_PATH": str(tmp_path), "OLLAMA_API_KEY": "k3y", "PYTHONUTF8": "1"}
        environment = os.environ | addresses | settings | {"LANGSMITH_TRACING": "false"}
        result = subprocess.run([sys.executable, *arguments], env=environment, input=b"", capture_output=True)
        assert result.returncode == 0, result.stderr.decode()[-2000:]
        return result.stdout.decode()

    return run


@pytest.mark.parametrize("client", ["openai", "ollama", "langchain_ollama", "llm", "llm_ollama", "pydantic_ai"])
def test_a_two_step_tool_loop_streamed_and_not(serve, python_with_clients, monkeypatch, client):
    follow_script(monkeypatch, two_steps)
    served = serve(key="k3y")
    printed = python_with_clients(served, Path(__file__).with_name("client_programs.py"), client, served.url)
    expected = [[["count_pests", "thrips", 7], ["spray", "high"]], "Block 7 is sprayed."]
    assert list(map(json.loads, printed.splitlines())) == [expected] * 2


def test_the_llm_command_works(served, python_with_clients):
    def llm(*arguments):
        return python_with_clients(served, "-m", "llm", "-m", "local", "Name a pest.", *arguments)

    assert llm("-o", "max_tokens", "12") == served.chat().json()["choices"][0]["message"]["content"] + "\n"
    schema = '{"type": "object", "properties": {"a": {"const": 1}}, "required": ["a"]}'
    assert llm("--no-stream", "--schema", schema) == '{"a": 1}\n'
