"""Programs that use real clients, each in a two-step tool loop. Run with a client's name and the server's URL.

Each prints, for a run without streaming and one with, the tools' calls and the last answer.
"""

import asyncio
import json
import sys

QUESTION = "Count the thrips in block 7, and spray if there are many."
calls = []


def count_pests(pest: str, block: int) -> str:
    """Count one pest in a block."""
    calls.append(["count_pests", pest, block])
    return f"41 {pest}"


def spray(rate: str) -> str:
    """Start the sprayer."""
    calls.append(["spray", rate])
    return f"sprayed at {rate}"


TOOLS = {"count_pests": count_pests, "spray": spray}


def with_openai(url, stream):
    import openai

    chats = openai.OpenAI(base_url=f"{url}/v1", api_key="k3y").chat.completions
    kinds = {"count_pests": {"pest": "string", "block": "integer"}, "spray": {"rate": "string"}}
    schemas = {name: {"properties": {key: {"type": one[key]} for key in one}} for name, one in kinds.items()}
    tools = [{"type": "function", "function": {"name": name, "parameters": one}} for name, one in schemas.items()]
    messages = [{"role": "user", "content": QUESTION}]
    while True:
        if stream:
            with chats.stream(model="tiny", messages=messages, tools=tools) as events:
                message = events.get_final_completion().choices[0].message
        else:
            message = chats.create(model="tiny", messages=messages, tools=tools).choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def with_ollama(url, stream):
    import ollama

    client = ollama.Client(host=url, headers={"Authorization": "Bearer k3y"})
    (listed,), (running,) = client.list().models, client.ps().models
    assert listed.digest == running.digest
    assert "tools" in client.show(listed.model).capabilities
    assert client.generate(listed.model, "Hello.", options={"num_predict": 2}).eval_count == 2
    messages = [{"role": "user", "content": QUESTION}]
    while True:
        answer = client.chat(listed.model, messages, tools=list(TOOLS.values()), stream=stream)
        parts = [one.message for one in (answer if stream else [answer])]
        text, made = "".join(one.content for one in parts), [call for one in parts for call in one.tool_calls or ()]
        if not made:
            return text
        messages.append({"role": "assistant", "content": text, "tool_calls": made})
        for call in made:
            result = TOOLS[call.function.name](**call.function.arguments)
            messages.append({"role": "tool", "tool_name": call.function.name, "content": result})


def with_langchain_ollama(url, stream):
    from langchain_core.messages import HumanMessage, ToolMessage
    from langchain_ollama import ChatOllama

    key = {"headers": {"Authorization": "Bearer k3y"}}
    model = ChatOllama(model="tiny", base_url=url, client_kwargs=key, validate_model_on_init=True)
    model, messages = model.bind_tools(list(TOOLS.values())), [HumanMessage(QUESTION)]
    while True:
        first, *rest = model.stream(messages) if stream else [model.invoke(messages, stream=False)]
        messages.append(message := sum(rest, first))
        if not message.tool_calls:
            return message.content
        messages += [
            ToolMessage(TOOLS[one["name"]](**one["args"]), tool_call_id=one["id"]) for one in message.tool_calls
        ]


def with_llm(url, stream, name="local"):
    import llm

    return llm.get_model(name).chain(QUESTION, tools=list(TOOLS.values()), stream=stream).text().strip()


def with_llm_ollama(url, stream):
    return with_llm(url, stream, "ollama/tiny")


def with_pydantic_ai(url, stream):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=f"{url}/v1", api_key="k3y")
    agent = Agent(OpenAIChatModel("tiny", provider=provider), tools=list(TOOLS.values()))

    async def run():
        if not stream:
            return (await agent.run(QUESTION)).output
        async with agent.run_stream(QUESTION) as result:
            return await result.get_output()

    return asyncio.run(run())


if __name__ == "__main__":
    for streamed in (False, True):
        calls.clear()
        said = globals()[f"with_{sys.argv[1]}"](sys.argv[2], streamed)
        print(json.dumps([calls, said]))
