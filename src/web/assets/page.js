// What every page starts.

import { startChat } from "./chat.js";
import { byId, element, followUp, load, showReceipt, submit } from "./forms.js";

/**
 * An edit outlives a reload. If the note has changed meanwhile, it is shown beside what the note says now.
 * @param {HTMLFormElement} form
 */
function keepEdit(form) {
  const field = /** @type {HTMLTextAreaElement} */ (byId("body"));
  const [key, version] = [`edit ${location.search}`, form.dataset.keeps];
  const kept = JSON.parse(sessionStorage.getItem(key) ?? "null");
  if (kept?.version === version) field.value = kept.text;
  const earlier = kept?.version === version ? kept.earlier : kept?.text;
  if (earlier) {
    const heading = element("h2", {}, "Your edit of an earlier version, which was not saved");
    form.after(element("section", {}, heading, element("p", { className: "card padded plain" }, earlier)));
  }
  const discard = () => sessionStorage.removeItem(key);
  field.oninput = () => sessionStorage.setItem(key, JSON.stringify({ version, text: field.value, earlier }));
  form.addEventListener("done", discard);
  form.querySelector("[data-discards]")?.addEventListener("click", discard);
}

/** @param {Event} event */
function loadWhenOpened({ target }) {
  if (!(target instanceof HTMLDetailsElement && target.open && target.dataset.load)) return;
  const place = target.querySelector("[data-place]");
  if (place) load(place, target.dataset.load).then(() => target.scrollIntoView({ block: "nearest" }));
}

document.addEventListener("submit", submit);
// This event does not bubble.
document.addEventListener("toggle", loadWhenOpened, true);
followUp(document.body);
showReceipt();
for (const form of document.forms) {
  if ("keeps" in form.dataset) keepEdit(form);
  if ("atOnce" in form.dataset) form.requestSubmit();
}
if (byId("chat")) startChat();
