// The one dialog. It asks, shows that it is at work, and stays open until the outcome is known.

import { Refusal } from "../data/api.js";
import { Mistake } from "../text/typed.js";
import { element, find, setEnabled, setText } from "./dom.js";

const dialog = find("#dialog");
const form = dialog.querySelector("form");
const { cancel, confirm } = form.elements;
const complaint = form.querySelector(".error");
let working = false;

cancel.addEventListener("click", () => dialog.close());
// A request that has been sent cannot be cancelled, so the dialog stays open until it is answered.
dialog.addEventListener("cancel", (event) => working && event.preventDefault());
dialog.addEventListener("close", () => working && dialog.showModal());

export function describeFailure({ status, message }) {
  const uncertain = status === 0 || status >= 500;
  return uncertain ? `${message} The change may have been made all the same.` : message;
}

function setWorking(now, label) {
  working = now;
  setText(confirm, label);
  for (const button of [cancel, confirm]) setEnabled(button, !now);
  for (const input of form.querySelectorAll("input")) input.readOnly = now;
}

function createField({
  name,
  label,
  text,
  suggested = text,
  placeholder = "",
  inputMode = "text",
}) {
  const input = element("input", { name, value: suggested, placeholder, inputMode });
  return element("label", {}, label, input);
}

// Only what was edited is sent, so that someone else's change to another field stays.
function readChanges(fields) {
  const changes = {};
  for (const { name, text, parse = String } of fields) {
    const typed = form.elements[name].value.trim();
    try {
      if (typed !== text) changes[name] = typed ? parse(typed) : null;
    } catch (mistake) {
      throw Object.assign(mistake, { field: name });
    }
  }
  return changes;
}

function complain(error, fields) {
  if (!(error instanceof Refusal || error instanceof Mistake)) reportError(error);
  const named = fields.find(({ name }) => name === error.field);
  setText(complaint, (named ? `${named.label}: ` : "") + describeFailure(error));
  const field = named ?? fields.find(({ name }) => error.message.includes(name)) ?? fields[0];
  if (!field) return;
  form.elements[field.name].focus();
  form.elements[field.name].select();
}

// A field is { name, label, text, parse }. `act` gets the changed ones, with null for empty.
export function ask({ title, text, verb, doing, style = "primary", fields = [], act }) {
  setText("#dialog-title", title);
  setText("#dialog-text", text);
  setText(complaint, "");
  find("#dialog-fields").replaceChildren(...fields.map(createField));
  confirm.className = style;
  setWorking(false, verb);
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (working) return;
    setText(complaint, "");
    setWorking(true, doing);
    try {
      const changes = readChanges(fields);
      if (!fields.length || Object.keys(changes).length) await act(changes);
      dialog.close();
    } catch (error) {
      complain(error, fields);
    }
    setWorking(false, verb);
  };
  dialog.showModal();
  form.querySelector("input")?.select();
}
