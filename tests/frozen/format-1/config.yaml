timezone: Europe/Lisbon
providers:
  test: { kind: openai, url: "http://127.0.0.1:18431/v1" }
jobs: { chat: test/chat, journal: test/journal, distill: test/distill, reflect: test/reflect, subagent: test/subagent }
models:
  fast: { model: test/fast, context: 8192, temperature: 0.2, max_tokens: 512, reasoning: none, price: { input: 1, output: 2 } }
session: { idle: 30m, max_steps: 20, max_time: 10m }
memory: { distill: true, review: outside }
budget: { daily: 2.00, monthly: 30.00, daily_tokens: 5000000, background_tokens: 100000 }
schedule: { quiet: "03:00-04:00", nudges: "09:00-21:00", heartbeat: 1h }
tools:
  folders: [papers]
  approval: 30m
  timeout: 1m
  policy: { destroy: deny }
  web: { allow_hosts: [nas.local], search: { kind: searxng, url: "http://127.0.0.1:1" } }
  mcp:
    near: { command: near-mcp, args: [a], env: { K: "env:NEAR_KEY" }, allow: [look] }
    far: { url: "http://127.0.0.1:1/mcp", key: "env:FAR_KEY" }
channels:
  prefer: nostr
  nostr: { key: "file:secrets/nostr.key", relays: ["ws://127.0.0.1:1"], owners: [] }
  telegram: { token: "env:TELEGRAM_BOT_TOKEN", owners: [123456789], url: "http://127.0.0.1:1" }
  email:
    address: crab@example.org
    password: env:CRAB_MAIL_PASSWORD
    imap: imaps://127.0.0.1:1
    smtp: smtps://127.0.0.1:1
    owners: [me@example.org]
    verified_by: mx.example.org
