// The chat: following the conversation, and writing in it.

import { byId, element, toast } from "./forms.js";
import { Outbox } from "./outbox.js";
import { offerRecording } from "./voice.js";

/** crab sends a sign of life more often than this. */
const SILENCE_MS = 40_000;
const RECONNECT_MS = 1500;
const DRAFT = "draft";

const toEnd = () => scrollTo(0, document.documentElement.scrollHeight);

/** @param {number} height that of the window */
const isAtEnd = (height) => height + scrollY > document.documentElement.scrollHeight - 120;

/**
 * Keeps the end in view, unless the owner is reading further up.
 * @param {() => void} change
 */
function keepingEnd(change) {
  const wasAtEnd = isAtEnd(innerHeight);
  change();
  if (wasAtEnd) toEnd();
}

/** @type {WeakMap<Element, string>} */
const sourceOf = new WeakMap();

/**
 * Touches only the lines that differ, so that a screen reader says only those, and what is unfolded stays so.
 * @param {HTMLElement} thread
 * @param {string} html
 */
function patch(thread, html) {
  const template = /** @type {HTMLTemplateElement} */ (element("template", { innerHTML: html }));
  const lines = [...template.content.children];
  for (const old of [...thread.children]) if (!lines.some((line) => line.id === old.id)) old.remove();
  lines.forEach((line, at) => {
    const old = thread.children[at];
    sourceOf.set(line, line.outerHTML);
    if (old?.id !== line.id) thread.insertBefore(line, old ?? null);
    else if (sourceOf.get(old) !== line.outerHTML) old.replaceWith(line);
  });
}

/**
 * Follows the conversation while the page is in view. Each new connection brings all of it, so nothing is missed.
 * @param {() => void} onConnected
 */
function follow(onConnected) {
  /** @type {EventSource | undefined} */
  let source;
  let timer = 0;
  /** @param {number} wait */
  const connectIn = (wait) => {
    clearTimeout(timer);
    timer = window.setTimeout(connect, wait);
  };
  function connect() {
    source?.close();
    if (document.hidden) return;
    source = new EventSource("/chat/events");
    connectIn(SILENCE_MS);
    source.onopen = onConnected;
    source.onmessage = ({ data }) => {
      const { thread, underway } = JSON.parse(data);
      connectIn(SILENCE_MS);
      keepingEnd(() => {
        if (thread !== null) patch(byId("thread"), thread);
        if (underway !== null) byId("underway").innerHTML = underway;
        byId("stop").hidden = !byId("answering");
        byId("connection").hidden = true;
      });
    };
    source.onerror = async () => {
      source?.close();
      connectIn(RECONNECT_MS);
      const probe = await fetch("/", { method: "HEAD" }).catch(() => null);
      if (probe?.status === 401) location.reload();
      else if (!probe?.ok) byId("connection").hidden = false;
    };
  }
  document.addEventListener("visibilitychange", connect);
  connect();
}

/**
 * @param {import("./outbox.js").Waiting[]} waiting
 * @param {string} trouble
 */
function showWaiting(waiting, trouble) {
  const lines = waiting.map(({ text, names }) => {
    const words = element("p", { className: "plain", dir: "auto" }, [text, ...names].join("\n").trim());
    const state = element("span", { className: "meta" }, trouble || "Sending");
    return element("div", { className: "line owner" }, element("div", { className: "words" }, words), state);
  });
  keepingEnd(() => byId("outbox").replaceChildren(...lines));
}

export function startChat() {
  const form = /** @type {HTMLFormElement} */ (byId("composer"));
  const field = /** @type {HTMLTextAreaElement} */ (byId("message"));
  const picker = /** @type {HTMLInputElement} */ (byId("picker"));
  const { mostText, mostFiles } = byId("chat").dataset;
  const hasKeyboard = matchMedia("(pointer: fine)").matches;
  /** @type {File[]} */
  let attached = [];

  /** @param {string} text */
  function write(text) {
    if (field.value !== text) field.value = text;
    if (text) localStorage[DRAFT] = text;
    else localStorage.removeItem(DRAFT);
    keepingEnd(() => {
      field.style.height = "auto";
      field.style.height = `${field.scrollHeight}px`;
    });
  }

  /** @param {File[]} files */
  function attach(files) {
    if (files.reduce((sum, file) => sum + file.size, 0) > Number(mostFiles)) {
      return toast(`A message’s files can have ${Number(mostFiles) >> 20} MiB in all.`, { failed: true });
    }
    attached = files;
    const chips = files.map((file) => {
      const onclick = () => {
        attach(attached.filter((other) => other !== file));
        field.focus();
      };
      const button = element("button", { type: "button", ariaLabel: `Remove ${file.name}`, onclick }, `${file.name} ✕`);
      return element("li", {}, button);
    });
    byId("attached").replaceChildren(...chips);
  }

  const outbox = new Outbox(showWaiting, (text, files, cause) => {
    write([text, field.value].join("\n").trim());
    attach([...files, ...attached]);
    toast(cause, { failed: true });
  });

  form.onsubmit = (event) => {
    event.preventDefault();
    if (new Blob([field.value]).size > Number(mostText)) {
      return toast(`A message can have ${Number(mostText) >> 10} KiB. Attach a longer text as a file.`, { failed: true });
    }
    if (!field.value.trim() && !attached.length) return;
    outbox.add(field.value, attached);
    write("");
    attach([]);
    toEnd();
  };
  field.oninput = () => write(field.value);
  field.onkeydown = (event) => {
    if (event.key === "Escape" && !byId("stop").hidden) byId("stop").click();
    // On a phone, Enter is the only way to a new line.
    const sends = event.key === "Enter" && !event.isComposing && (hasKeyboard ? !event.shiftKey : event.ctrlKey);
    if (!sends) return;
    event.preventDefault();
    form.requestSubmit();
  };
  field.onpaste = ({ clipboardData }) => {
    // Office programs put a picture of the text beside it.
    if (clipboardData && !clipboardData.getData("text")) attach([...attached, ...clipboardData.files]);
  };
  offerRecording(byId("record"), (note) => {
    attach([...attached, note]);
    form.requestSubmit();
  });
  byId("attach").onclick = () => picker.click();
  picker.onchange = () => {
    attach([...attached, ...(picker.files ?? [])]);
    picker.value = "";
  };
  document.ondragover = (event) => {
    if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
  };
  document.ondrop = (event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    attach([...attached, ...event.dataTransfer.files]);
  };
  byId("chat").onclick = ({ target }) => {
    const button = /** @type {Element} */ (target).closest("button");
    const { says, starts } = button?.dataset ?? {};
    if (says) outbox.add(says, []);
    if (starts) write(field.value || starts);
    if (starts || (says && hasKeyboard)) field.focus();
    if (says) button?.closest(".choices")?.querySelectorAll("button").forEach((choice) => (choice.disabled = true));
  };

  // A phone's keyboard takes half of the window.
  let height = innerHeight;
  addEventListener("resize", () => {
    if (isAtEnd(height)) toEnd();
    height = innerHeight;
  });

  for (const line of byId("thread").children) sourceOf.set(line, line.outerHTML);
  write(localStorage[DRAFT] ?? "");
  toEnd();
  if (hasKeyboard) field.focus();
  follow(() => outbox.flush());
  outbox.flush();
}
