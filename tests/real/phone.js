// A Nostr app in the terminal, on nostr-tools: each line of input is a message, and replies are printed.
// At the end of input it stays until it has had as many replies as it sent messages.

import { createCipheriv, createDecipheriv, createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";

import { finalizeEvent, generateSecretKey, getPublicKey, nip04, nip17, nip19, nip59 } from "nostr-tools";
import { Relay, useWebSocketImplementation } from "nostr-tools/relay";
import WebSocket from "ws";

const USAGE = `usage: node phone.js --key FILE [--to NPUB --relay URL] [--own-relay URL] [--nip04] [--replies N]
  --key        the phone's secret key, made if the file is missing; alone, it prints the phone's npub
  --relay      a relay that crab reads
  --own-relay  read replies there instead, and say so in relay lists published on --relay
  --nip04      write NIP-04 messages, not NIP-17
  --replies    how many replies to wait for
With NIP-17, the line "!reply 2 TEXT" replies to the second message shown, and "!file TEXT" sends TEXT as a file.`;
const [NIP04, REACTION, FILE, GIFT_WRAP, RELAY_LIST, INBOX_LIST] = [4, 7, 15, 1059, 10002, 10050];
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

/** @type {(event: import("nostr-tools").Event) => Omit<import("nostr-tools").Event, "sig">} */
const opened = (event) =>
  event.kind === GIFT_WRAP
    ? nip17.unwrapEvent(event, secret)
    : { ...event, content: nip04.decrypt(secret, event.pubkey, event.content) };

/**
 * Serves `text` on loopback, encrypted and tagged as 0xchat does it.
 * @param {string} text
 */
async function fileMessage(text) {
  const [key, nonce] = [randomBytes(32), randomBytes(16)];
  const cipher = createCipheriv("aes-256-gcm", Uint8Array.from(key), Uint8Array.from(nonce));
  const sealed = cipher.update(text, "utf8", "hex") + cipher.final("hex") + cipher.getAuthTag().toString("hex");
  const server = createServer((_, response) => response.end(sealed, "hex")).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  const tags = [
    ["p", crab],
    ["file-type", "text/plain"],
    ["encryption-algorithm", "aes-gcm"],
    ["decryption-key", key.toString("hex")],
    ["decryption-nonce", nonce.toString("hex")],
  ];
  return nip59.wrapEvent({ kind: FILE, content: `http://127.0.0.1:${port}/file`, tags }, secret, crab);
}

/**
 * Fetches and decrypts a file that crab sent.
 * @param {{ content: string, tags: string[][] }} message
 */
async function fileIn({ content, tags }) {
  const about = Object.fromEntries(tags);
  const sealed = new Uint8Array(await (await fetch(content)).arrayBuffer());
  if (createHash("sha256").update(sealed).digest("hex") !== about.x) return "a file with the wrong hash";
  const [key, nonce] = ["key", "nonce"].map((name) => Uint8Array.from(Buffer.from(about[`decryption-${name}`], "hex")));
  const cipher = createDecipheriv("aes-256-gcm", key, nonce).setAuthTag(sealed.subarray(-16));
  return `${about.alt} (${about["file-type"]}) holds ${cipher.update(sealed.subarray(0, -16), undefined, "utf8")}${cipher.final("utf8")}`;
}

/** @type {string[]} */
const shownIds = [];

/** @param {string} line */
function wrapped(line) {
  const [, number, reply] = line.match(/^!reply (\d+) (.*)/) ?? [];
  if (reply) {
    return nip17.wrapEvent(secret, { publicKey: crab }, reply, undefined, { eventId: shownIds[Number(number) - 1] });
  }
  return line.startsWith("!file ") ? fileMessage(line.slice(6)) : nip17.wrapEvent(secret, { publicKey: crab }, line);
}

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
    onevent: async (event) => {
      const message = opened(event);
      if (isLive && message.pubkey === crab && message.kind !== REACTION) {
        const shown = message.kind === FILE ? await fileIn(message) : message.content;
        console.log(`crab (${event.kind === NIP04 ? "NIP-04" : "NIP-17"}): ${shown}`);
        shownIds.push(message.id);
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
      : await wrapped(line);
    await outbox.publish(event);
    console.error(`sent: ${line}`);
    sent += 1;
  }
}
wanted = Number(options.replies ?? sent);
leaveIfDone();
