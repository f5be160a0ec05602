# crab's settings. Every key is optional: as it stands, crab runs its built-in model on this machine.

# workspace: ~/Documents/crab        # default: workspace/ beside this file
# timezone: Europe/Lisbon            # default: the system's

# providers:                         # ollama, openai, anthropic, gemini, openrouter, deepseek and groq
#   work:                            # need no entry: they read their usual environment variable
#     kind: openai                   # openai | anthropic | gemini | ollama
#     url: http://127.0.0.1:8000/v1
#     key: env:WORK_KEY              # every secret is env:NAME, or file:PATH relative to this folder

# models:
#   fast: { model: "ollama/qwen3:4b", context: 8192 }

# jobs:                              # a name or provider/model; a list is tried in order
#   chat: [work/big, fast]           # a job left out uses chat's
#   journal: fast
#   distill: fast
#   reflect: work/big

# session: { idle: 30m }
# budget: { daily: 2.00, monthly: 30.00 }

# channels:
#   nostr:
#     relays: [wss://relay.example]
#     owners: [npub1...]
