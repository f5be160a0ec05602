// Messages that crab has not acknowledged yet. Each is kept in the browser, and sent again under its id until it is.

import { VoiceNote } from "./voice.js";

/** @typedef {{id: string, time: number, text: string, names: string[]}} Waiting */

const KEY = "unsent ";
const RETRY_MS = 2000;

/** @param {File} file */
const asUpload = (file) =>
  new Promise((resolve) => {
    const reader = new FileReader();
    const about = { name: file.name, is_spoken: file instanceof VoiceNote };
    reader.onloadend = () => resolve(reader.error ? null : { ...about, data: reader.result });
    reader.readAsDataURL(file);
  });

export class Outbox {
  /**
   * They are too large for the browser's storage, and so do not outlive the page.
   * @type {Map<string, File[]>}
   */
  #files = new Map();
  #isSending = false;

  /**
   * @param {(waiting: Waiting[], trouble: string) => void} show
   * @param {(text: string, files: File[], cause: string) => void} giveBack gets a message that cannot be sent as it is
   */
  constructor(show, giveBack) {
    this.show = show;
    this.giveBack = giveBack;
  }

  /** @returns {Waiting[]} */
  #all() {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(KEY));
    return keys.map((key) => JSON.parse(localStorage[key])).sort((one, other) => one.time - other.time);
  }

  /**
   * @param {string} text
   * @param {File[]} files
   */
  add(text, files) {
    const id = [...crypto.getRandomValues(new Uint32Array(3))].map((part) => part.toString(36)).join("");
    localStorage[KEY + id] = JSON.stringify({ id, time: Date.now(), text, names: files.map((file) => file.name) });
    this.#files.set(id, files);
    this.show(this.#all(), "");
    this.flush();
  }

  /** Sends them in order, for as long as that takes. */
  async flush() {
    if (this.#isSending) return;
    this.#isSending = true;
    for (let next; (next = this.#all()[0]); ) {
      const trouble = await this.#send(next);
      if (!trouble) {
        localStorage.removeItem(KEY + next.id);
        this.#files.delete(next.id);
      }
      this.show(this.#all(), trouble);
      if (trouble) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    this.#isSending = false;
  }

  /**
   * Returns why it has to be tried again, if it has to.
   * @param {Waiting} message
   */
  async #send({ id, text, names }) {
    const files = this.#files.get(id) ?? [];
    const uploads = await Promise.all(files.map(asUpload));
    if (uploads.filter(Boolean).length < names.length) {
      this.giveBack(text, [], `This may not have been sent. If so, attach ${names.join(", ")} again.`);
      return "";
    }
    const request = { method: "POST", headers: { "content-type": "application/json" } };
    const sending = fetch("/chat/send", { ...request, body: JSON.stringify({ id, text, files: uploads }) });
    const response = await sending.catch(() => null);
    if (!response) return "Waiting for the connection";
    if (response.ok) return "";
    const cause = await response.text().catch(() => "");
    if (![400, 413].includes(response.status)) return cause.startsWith("<") || !cause ? "Waiting for crab" : cause;
    this.giveBack(text, files, cause);
    return "";
  }
}
