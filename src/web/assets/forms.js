// Sending a form, and showing what came of it without losing what is typed elsewhere on the page.

/** @typedef {{said: string?, undo: [string, string]?, go: string?, html: string?}} Done */

const UNREACHABLE = "crab cannot be reached. What you typed is still here, so try again in a moment.";
const RECEIPT_MS = 12_000;

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Text that is given here never becomes markup.
 * @param {string} tag
 * @param {object} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * A failure stays until it is dismissed, and so does a receipt that the owner is looking at.
 * @param {string} text
 * @param {{undo?: Done["undo"], failed?: boolean}} options
 */
export function toast(text, { undo, failed } = {}) {
  const box = element("div", { className: failed ? "failed" : "" }, element("span", {}, text.replaceAll("`", "")));
  const opener = /** @type {HTMLElement} */ (document.activeElement);
  const close = () => {
    box.remove();
    opener.focus({ preventScroll: true });
  };
  if (undo) box.append(element("button", { onclick: () => (close(), perform(...undo).catch(complain)) }, "Undo"));
  box.append(element("button", { ariaLabel: "Dismiss", onclick: close }, "✕"));
  byId("toast").replaceChildren(box);
  if (!failed) setTimeout(() => box.matches(":hover, :focus-within") || box.remove(), RECEIPT_MS);
}

/** @param {Error} error */
export const complain = (error) => toast(error instanceof TypeError ? UNREACHABLE : error.message, { failed: true });

/**
 * Loads a part of the page into its place.
 * @param {Element} place
 * @param {string} address
 */
export async function load(place, address) {
  const response = await fetch(address).catch(() => null);
  if (response?.ok) return fill(place, await response.text());
  const retry = element("button", { onclick: () => load(place, address) }, "Try again");
  place.replaceChildren(element("p", { className: "banner" }, "This could not be loaded.", retry));
}

/** @type {WeakMap<Element, string>} */
const filledWith = new WeakMap();

/**
 * @param {Element} place
 * @param {string} html
 */
function fill(place, html) {
  if (filledWith.get(place) !== html || !place.querySelector("[data-again]")) place.innerHTML = html;
  filledWith.set(place, html);
  followUp(place);
}

/**
 * Loads the parts that a page has left for later, and those that ask to be loaded again.
 * @param {Element} root
 */
export function followUp(root) {
  for (const part of root.querySelectorAll("div[data-load]")) load(part, part.getAttribute("data-load") ?? "");
  const again = root.querySelector("[data-again]");
  const place = again?.parentElement;
  if (again && place) setTimeout(() => again.isConnected && load(place, again.getAttribute("data-again") ?? ""), 1000);
}

/** @param {HTMLInputElement | HTMLTextAreaElement} field */
const keyOf = (field) => field.form?.getAttribute("action") + (field.form?.elements[0].outerHTML ?? "") + field.name;

/** @param {ParentNode} root */
const fieldsIn = (root) =>
  /** @type {HTMLInputElement[]} */ ([...root.querySelectorAll("input:not([type=hidden]), textarea:not(#message)")]);

/** Loads the page again in place. What is half typed, and the keyboard's place, stay. */
async function refresh() {
  const main = byId("main");
  if (main.querySelector("#chat")) return location.reload();
  const response = await fetch(location.href);
  if (response.status === 404) return location.assign("/memory");
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("main");
  if (!fresh) return location.reload();
  fresh.querySelector("noscript")?.remove();
  const typed = new Map(fieldsIn(main).filter((it) => it.value !== it.defaultValue).map((it) => [keyOf(it), it]));
  const stops = () => /** @type {HTMLElement[]} */ ([...main.querySelectorAll("a, button, input, textarea, summary")]);
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const place = stops().indexOf(focused);
  // The old brief stands until the new one is there, so that nothing jumps.
  fresh.querySelector("div[data-load]")?.replaceChildren(...(main.querySelector("div[data-load]")?.childNodes ?? []));
  main.replaceChildren(...fresh.childNodes);
  for (const field of fieldsIn(main)) {
    const old = typed.get(keyOf(field));
    if (!old) continue;
    field.value = old.value;
    // The edit is still one of the version that it was begun on.
    const version = old.form?.querySelector("[name=was]");
    if (version) field.form?.querySelector("[name=was]")?.replaceWith(version);
    field.closest("details")?.setAttribute("open", "");
  }
  const near = stops().slice(0, place + 1).findLast((it) => it.checkVisibility());
  if (place >= 0) (byId(focused.id) ?? near)?.focus({ preventScroll: true });
  followUp(main);
}

/**
 * @param {string} address
 * @param {string | URLSearchParams} fields
 * @param {HTMLFormElement} [form]
 */
async function perform(address, fields, form) {
  const response = await fetch(address, { method: "POST", body: new URLSearchParams(fields) });
  if (!response.ok) throw new Error((await response.text()) || UNREACHABLE);
  const done = /** @type {Done} */ (await response.json());
  form?.dispatchEvent(new Event("done"));
  if (done.html !== null) {
    const place = byId(form?.dataset.fills ?? "");
    fill(place, done.html);
    if (place.querySelector("[data-clears]")) fieldsIn(byId("main")).forEach((field) => (field.value = ""));
    return place.focus();
  }
  form?.reset();
  // The next page shows it, if this one goes.
  sessionStorage.setItem("receipt", JSON.stringify(done));
  if (done.go) return location.assign(done.go);
  const before = byId("main").firstChild;
  await refresh();
  if (byId("main").firstChild !== before) showReceipt();
}

export function showReceipt() {
  const done = /** @type {Done?} */ (JSON.parse(sessionStorage.getItem("receipt") ?? "null"));
  sessionStorage.removeItem("receipt");
  if (done?.said) toast(done.said, { undo: done.undo });
}

/** @param {SubmitEvent} event */
export async function submit(event) {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  const button = form.querySelector("[data-busy]");
  const label = button?.textContent ?? "";
  const fields = [...new FormData(form, event.submitter)].map(([name, value]) => [name, String(value)]);
  form.ariaBusy = "true";
  button?.replaceChildren(button.getAttribute("data-busy") ?? "");
  await perform(form.getAttribute("action") ?? "", new URLSearchParams(fields), form).catch(complain);
  form.ariaBusy = null;
  button?.replaceChildren(label);
}
