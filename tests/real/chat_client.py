"""Talks to crab with OpenAI's client, and prints what came of it: chat_client.py URL TOKEN."""

import json
import sys

import openai
from openai.types.chat import ChatCompletionMessageParam

client = openai.OpenAI(base_url=sys.argv[1], api_key=sys.argv[2])
history: list[ChatCompletionMessageParam] = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "olá"},
]
first = client.chat.completions.create(model="crab", messages=history, temperature=0)
answers = [first.choices[0].message.content]
history += [{"role": "assistant", "content": answers[0]}, {"role": "user", "content": "and then?"}]
with client.chat.completions.stream(model="crab", messages=history, stream_options={"include_usage": True}) as stream:
    second = stream.get_final_completion()
again = client.chat.completions.create(model="crab", messages=history)

errors = []
for asking, model in [(client.with_options(api_key="wrong"), "crab"), (client, "another")]:
    try:
        asking.chat.completions.create(model=model, messages=history)
    except openai.APIStatusError as error:
        errors.append(type(error).__name__)

result = {
    "models": [model.id for model in client.models.list()],
    "answers": [*answers, second.choices[0].message.content, again.choices[0].message.content],
    "counts_tokens": all(it.usage is not None and it.usage.total_tokens > 0 for it in (first, second)),
    "errors": errors,
}
print(json.dumps(result))
