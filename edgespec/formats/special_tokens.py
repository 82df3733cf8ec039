"""What a checkpoint's configs say about its special tokens and its chat template."""

from typing import Any

from edgespec.formats.checkpoint import Checkpoint


def tokenizer_settings(checkpoint: Checkpoint) -> dict[str, Any]:
    return checkpoint.json_file("special_tokens_map.json") | checkpoint.json_file("tokenizer_config.json")


def ids_in_role(role: str, checkpoint: Checkpoint, settings: dict[str, Any], tokens: list[str]) -> list[int]:
    """The tokens that any of its files names as bos, eos, unk or pad."""
    named = settings.get(f"{role}_token")
    text = named.get("content") if isinstance(named, dict) else named
    found: list[Any] = [tokens.index(text)] if text in tokens else []
    configs = [checkpoint.json_file("config.json"), checkpoint.json_file("generation_config.json")]
    for config in (*configs, checkpoint.json_file("genai_config.json").get("model", {})):
        listed = config.get(f"{role}_token_id")
        found += listed if isinstance(listed, list) else [listed]
    return [one for one in dict.fromkeys(found) if isinstance(one, int) and 0 <= one < len(tokens)]


def tokens_around_text(processor: dict[str, Any] | None) -> tuple[list[str], list[str]]:
    """The special tokens that the tokenizer puts before and after a text."""
    for step in (processor or {}).get("processors", [processor]):
        if step and step["type"] == "TemplateProcessing":
            spelled = [piece.get("SpecialToken", {}).get("id") for piece in step["single"]]
            text_at = spelled.index(None)
            return spelled[:text_at], spelled[text_at + 1 :]
    return [], []


def chat_template(checkpoint: Checkpoint, settings: dict[str, Any]) -> str | None:
    own_file = checkpoint.folder / "chat_template.jinja"
    if own_file.is_file():
        return own_file.read_text(encoding="utf-8")
    template = settings.get("chat_template")
    if isinstance(template, list):
        template = {entry["name"]: entry["template"] for entry in template}.get("default")
    return template if isinstance(template, str) else None
