// Asks who is acting and why, before an acknowledgement, a reset or a shelf.

import { button, choice, el, setText } from "../dom.js";
import { prefer, preferred } from "./preferences.js";

/** @import { Session, Signing } from "../types.js" */

const HOUR = 3600;
const HOURS = [0.25, 1, 2, 4, 8, 12, 24, 72, 168, 720];
const USUAL_HOURS = { shelved: 1, maintenance: 8, dismissed: 24 };

/** @param {number} hours */
const lengthWords = (hours) =>
  hours < 1 ? `${60 * hours} min` : hours <= 24 ? `${hours} h` : `${hours / 24} days`;

/** @param {Session} session @returns {(asked: Signing) => void} */
export function signing(session) {
  return ({ verb, what, shelf, effect, send }) => {
    const name = el("input", {
      ...{ name: "name", required: true, maxlength: 100, autocomplete: "name" },
      value: session.name || (preferred("name") ?? ""),
      readonly: Boolean(session.name),
    });
    const note = el("input", { name: "note", required: Boolean(shelf), maxlength: 500 });
    const length =
      shelf &&
      choice(
        { name: "for" },
        HOURS.filter((hours) => hours * HOUR <= session.longest[shelf]).map((hours) => [
          `${hours} h`,
          lengthWords(hours),
        ]),
        `${USUAL_HOURS[shelf]} h`,
      );
    const refusal = el("p", { class: "refusal", role: "alert" });
    const submit = button({ type: "submit", class: "primary" }, verb);
    const form = el(
      "form",
      {},
      el("h2", {}, what),
      effect && el("p", { class: "muted" }, effect),
      el("label", {}, "Your name", name),
      el("label", {}, shelf ? "Reason" : "Note (optional)", note),
      length && el("label", {}, "For", length),
      refusal,
      el("footer", {}, button({ onclick: () => dialog.close() }, "Cancel"), submit),
    );
    /** @type {HTMLDialogElement} */
    const dialog = el("dialog", { class: "signing", "aria-label": verb }, form);
    dialog.onclose = () => dialog.remove();
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (!session.name) prefer("name", name.value);
      submit.disabled = true;
      try {
        await send({ name: name.value, note: note.value, ...(length && { for: length.value }) });
        dialog.close();
      } catch (error) {
        setText(refusal, `Not done. ${/** @type {Error} */ (error).message}`);
        submit.disabled = false;
      }
    };
    document.body.append(dialog);
    dialog.showModal();
    (name.value ? note : name).focus();
  };
}

/** Who did something, and what they wrote. @param {string} name @param {string} note */
export const signature = (name, note) => `${name && ` by ${name}`}${note && `: “${note}”`}`;
