// A Nostr app in the terminal, on nostr-tools: each line of input is a message, and replies are printed.
// At the end of input it stays until it has had as many replies as it sent messages.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";

import { finalizeEvent, generateSecretKey, getPublicKey, nip04, nip17, nip19 } from "nostr-tools";
import { Relay, useWebSocketImplementation } from "nostr-tools/relay";
import WebSocket from "ws";

const USAGE = `usage: node phone.js --key FILE [--to NPUB --relay URL] [--own-relay URL] [--nip04] [--replies N]
  --key        the phone's secret key, made if the file is missing; alone, it prints the phone's npub
  --relay      a relay that crab reads
  --own-relay  read replies there instead, and say so in relay lists published on --relay
  --nip04      write NIP-04 messages, not NIP-17
  --replies    how many replies to wait for`;
const [NIP04, GIFT_WRAP, RELAY_LIST, INBOX_LIST] = [4, 1059, 10002, 10050];
const ACKNOWLEDGEMENT = "Working on it…";

const { values: options } = parseArgs({
  options: {
    key: { type: "string" },
    to: { type: "string" },
    relay: { type: "string" },
    "own-relay": { type: "string" },
    nip04: { type: "boolean" },
    replies: { type: "string" },
  },
});
if (!options.key || Boolean(options.to) !== Boolean(options.relay)) {
  console.error(USAGE);
  process.exit(2);
}
if (!existsSync(options.key)) {
  writeFileSync(options.key, Buffer.from(generateSecretKey()).toString("hex"), { mode: 0o600 });
}
const secret = Uint8Array.from(Buffer.from(readFileSync(options.key, "utf8").trim(), "hex"));
const me = getPublicKey(secret);
if (!options.to || !options.relay) {
  console.log(nip19.npubEncode(me));
  process.exit(0);
}
const crab = String(nip19.decode(options.to).data);

// Rounded up as nostr-tools rounds a wrapped message, so that no later message is dated before the pairing.
/** @type {(kind: number, tags: string[][], content?: string) => import("nostr-tools").Event} */
const signed = (kind, tags, content = "") =>
  finalizeEvent({ kind, tags, content, created_at: Math.ceil(Date.now() / 1000) }, secret);

/** @type {(event: import("nostr-tools").Event) => { pubkey: string, content: string }} */
const opened = (event) =>
  event.kind === GIFT_WRAP
    ? nip17.unwrapEvent(event, secret)
    : { pubkey: event.pubkey, content: nip04.decrypt(secret, event.pubkey, event.content) };

useWebSocketImplementation(WebSocket);
const outbox = await Relay.connect(options.relay);
const ownRelay = options["own-relay"];
const inbox = ownRelay ? await Relay.connect(ownRelay) : outbox;
if (ownRelay) {
  await outbox.publish(signed(INBOX_LIST, [["relay", ownRelay]]));
  await outbox.publish(signed(RELAY_LIST, [["r", ownRelay]]));
}

let [sent, received, wanted] = [0, 0, Infinity];
const leaveIfDone = () => received >= wanted && process.exit(0);

// What the relay has stored belongs to earlier conversations, and is not shown.
await new Promise((caughtUp) => {
  let isLive = false;
  inbox.subscribe([{ kinds: [NIP04, GIFT_WRAP], "#p": [me] }], {
    oneose: () => caughtUp((isLive = true)),
    onevent: (event) => {
      const message = opened(event);
      if (isLive && message.pubkey === crab) {
        console.log(`crab (${event.kind === NIP04 ? "NIP-04" : "NIP-17"}): ${message.content}`);
        received += Number(message.content !== ACKNOWLEDGEMENT);
        leaveIfDone();
      }
    },
  });
});

for await (const line of createInterface({ input: process.stdin })) {
  if (line.trim()) {
    const event = options.nip04
      ? signed(NIP04, [["p", crab]], nip04.encrypt(secret, crab, line))
      : nip17.wrapEvent(secret, { publicKey: crab }, line);
    await outbox.publish(event);
    console.error(`sent: ${line}`);
    sent += 1;
  }
}
wanted = Number(options.replies ?? sent);
leaveIfDone();
