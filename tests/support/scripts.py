"""Having a tiny model want to write a given reply. Grammars, drafts and everything after the logits stay real."""

from edgespec.decoding.sampler import Sampler

from support.tiny_models import CONTROL_TOKENS, base_tokens, byte_tokens

_BYTES = {spelling: byte for byte, spelling in enumerate(byte_tokens())}
PIECES = [bytes(_BYTES[char] for char in token) for token in base_tokens()]
_END = CONTROL_TOKENS.index("<|im_end|>")

# Invented, like every tool in the tests.
COUNT = {
    "type": "function",
    "function": {
        "name": "count_pests",
        "description": "Count one pest in a block.",
        "parameters": {
            "type": "object",
            "properties": {"pest": {"type": "string"}, "block": {"type": "integer"}},
            "required": ["pest", "block"],
        },
    },
}
SPRAY = {
    "type": "function",
    "function": {
        "name": "spray",
        "description": "Start the sprayer.",
        "parameters": {
            "type": "object",
            "properties": {"rate": {"type": "string", "enum": ["low", "high"]}, "now": {"type": "boolean"}},
            "required": ["rate"],
        },
    },
}


def spelled(tokens):
    return b"".join(PIECES[token] for token in tokens)


def follow_script(monkeypatch, reply_to):
    """`reply_to` is given the prompt's text. Once a grammar has turned the reply from its script, it is random.

    Returns a list that gets each prompt.
    """
    pick, prompts = Sampler.pick, []

    def scripted(self, logits, context):
        prompt, written = spelled(context[: self._reply_start]).decode(), spelled(context[self._reply_start :])
        if not written:
            prompts.append(prompt)
        if (wanted := reply_to(prompt).encode()).startswith(written):
            logits, rest = logits.copy(), wanted[len(written) :]
            for token, piece in enumerate(PIECES):
                if rest.startswith(piece) if rest else token == _END:
                    logits[token] += 1000 * len(piece)
        return pick(self, logits, context)

    monkeypatch.setattr(Sampler, "pick", scripted)
    return prompts


def two_steps(prompt):
    """Counts, then sprays, then answers. Each step needs the result of the one before."""
    if "sprayed at high" in prompt:
        return "Block 7 is sprayed."
    if "41 thrips" in prompt:
        return '<tool_call>[{"name": "spray", "arguments": {"rate": "high"}}]</tool_call>'
    return '<tool_call>[{"name": "count_pests", "arguments": {"pest": "thrips", "block": 7}}]</tool_call>'
