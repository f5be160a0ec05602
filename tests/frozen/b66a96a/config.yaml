timezone: Europe/Lisbon
providers:
  test: { kind: openai, url: "http://127.0.0.1:39247/v1" }
jobs:
  chat: test/chat
  journal: test/journal
  distill: test/distill
  reflect: test/reflect
  compact: test/compact
  heartbeat: test/heartbeat
  subagent: test/subagent
models:
  big: { model: test/chat, context: 65536, price: { input: 3, output: 15 } }
  local: { model: "ollama/qwen3:4b", reasoning: none }
  own: { model: builtin, context: 8192, temperature: 0.5 }
budget: { daily: 2000.00, monthly: 30000.00 }
session: { idle: 30m, max_steps: 20, max_time: 10m }
memory: { distill: true, review: outside }
schedule: { nudges: "09:00-21:00", heartbeat: 1h }
tools:
  folders: [~/taxes]
  timeout: 1m
  approval: 30m
  policy: { run: ask }
  web:
    allow_hosts: [nas.local, "10.0.0.5:8080"]
    search: { kind: searxng, url: "http://127.0.0.1:1" }
  mcp:
    calendar: { command: /bin/false, args: [--read-only], env: { TOKEN: "file:key" }, allow: [list_events] }
    tickets: { url: "http://127.0.0.1:1/mcp", key: "file:key" }
channels:
  telegram:
    token: file:token
    url: http://127.0.0.1:33215
    owners: [5000000001]
  email:
    address: crab@example.net
    password: file:/tmp/.tmpOEs3aO/password
    imap: imaps://127.0.0.1:42497
    smtp: smtps://127.0.0.1:44743
    owners: [me@example.org]
    verified_by: mx.test
  nostr:
    key: file:key
    relays: ["ws://127.0.0.1:36385"]
    owners: [npub1k34es3qshxcnve962ksk3v0sy4g4efpggkwjs8r4m88j5muethcsfu4w0u]
