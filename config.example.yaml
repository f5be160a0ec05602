# crab's settings. Every key is optional: as it stands, crab runs its built-in model on this machine.

# workspace: ~/Documents/crab        # default: workspace/ beside this file
# vault: ~/Notes                     # your own notes, or off; default: the Obsidian vault around the workspace
# vault_ignore: [Private, Work/HR]   # notes and folders there that crab never reads
# timezone: Europe/Lisbon            # default: the system's

# calendars:                         # CalDAV, or an .ics address or file
#   home: { url: "https://dav.example.org", user: me, password: "env:DAV_PASSWORD" }
#   club: { url: ~/club.ics }
# contacts: { url: "https://dav.example.org", user: me, password: "env:DAV_PASSWORD" }    # CardDAV, or a .vcf file
# mailbox: { address: me@example.org, password: "env:MAIL_PASSWORD", imap: "imaps://imap.example.org" }

# web:                               # with this key, a gateway serves the page. `crab web` signs you in
#   listen: 127.0.0.1:7420
#   token: env:CRAB_API_TOKEN        # lets other programs chat with crab as with OpenAI

# providers:                         # ollama, llama-server, vllm, openai, anthropic, gemini, openrouter, deepseek
#   work:                            # and groq need no entry: they read their usual environment variable
#     kind: openai                   # openai | responses | anthropic | gemini | ollama
#     url: http://127.0.0.1:8000/v1
#     key: env:WORK_KEY              # every secret is keychain:NAME, env:NAME, or file:PATH from this folder
#   claude: { kind: command, preset: claude }       # or codex: a coding agent that you are signed in to

# models:                            # also: max_tokens, temperature, small, tools, batch, patience, options
#   fast: { model: "ollama/qwen3:4b-instruct", context: 8192 }
#   big: { model: work/big, price: { input: 3.00, output: 15.00 } }     # US dollars per million tokens

# jobs:                              # a name or provider/model; a list is tried in order
#   chat: [big, fast]                # a job left out uses chat's
#   journal: fast
#   distill: fast
#   reflect: big
#   transcribe: groq/whisper-large-v3    # for voice notes. Left out, it is builtin
#   embed: builtin                   # recall by meaning. Left out, these two are builtin when chat is, else off
#   rerank: builtin                  # or off

# memory: { distill: true, review: outside, tell: true }    # review: all makes every learned note wait for you
# session: { idle: 30m }
# budget: { daily: 2.00, monthly: 30.00 }     # US dollars, or unlimited; default: 5.00 a day

# schedule: { quiet: "22:00-08:00", heartbeat: 1h }
# plans: { parallel: 3, budget: 1.00, review: true }

# tools:
#   folders: [~/Documents/taxes]     # what the file tools may use besides the workspace
#   memory: 1GiB                     # for a command and all that it starts
#   processes: 256
#   web: { allow_hosts: [nas.local] }
#   mcp:
#     music: { command: music-mcp, args: [--read-only] }
#     browser: { preset: playwright }

# channels:
#   nostr:
#     relays: [wss://relay.example]
#     owners: [npub1...]
#     blossom: [https://blossom.example]     # for sending you files, after the servers that your app lists
#   telegram:
#     token: env:TELEGRAM_BOT_TOKEN  # from @BotFather; then run `crab pair telegram`
#   email:
#     address: crab@example.org      # Gmail, Fastmail and iCloud need no imap, smtp or verified_by
#     password: env:CRAB_MAIL_PASSWORD
#     imap: imaps://imap.example.org:993
#     smtp: smtps://smtp.example.org:465
#     owners: [me@example.org]
#     verified_by: mx.example.org    # whose Authentication-Results to believe
