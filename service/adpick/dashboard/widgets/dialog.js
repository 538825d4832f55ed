// The one dialog. It asks, shows that it is at work, and stays open until the outcome is known.

import { Refusal } from "../data/api.js";
import { Mistake } from "../text/typed.js";
import { element, find, setEnabled, setText } from "./dom.js";

const dialog = find("#dialog");
const form = dialog.querySelector("form");
const { cancel, confirm, other } = form.elements;
const complaint = form.querySelector(".error");
const controlOf = ({ name }) => find(`#field-${name}`);
let working = false;

cancel.addEventListener("click", () => dialog.close());
// A request that has been sent cannot be cancelled, so the dialog stays open until it is answered.
dialog.addEventListener("cancel", (event) => working && event.preventDefault());
dialog.addEventListener("close", () => working && dialog.showModal());
form.addEventListener("input", ({ target }) => (target.dataset.edited = "yes"));
form.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea")) confirm.click();
});

export function describeFailure({ isUncertain, message }) {
  return isUncertain ? `${message} The change may have been made all the same.` : message;
}

function setWorking(now, label) {
  working = now;
  setText(confirm, label);
  for (const button of [cancel, confirm, other]) setEnabled(button, !now);
  for (const input of form.querySelectorAll("input, textarea")) input.readOnly = now;
}

// With `choices` (labels by value) it is a menu, and with `rows` it takes several lines.
function createControl({ choices, rows, type = "text", placeholder = "", inputMode = "text" }) {
  if (choices)
    return element("select", {}, ...choices.map(([value, text]) => new Option(text, value)));
  const typing = { placeholder, inputMode, spellcheck: false, autocapitalize: "off" };
  return rows ? element("textarea", { ...typing, rows }) : element("input", { ...typing, type });
}

// `preview` says what the field's parsed value would do, in place of the `hint`.
function createField(field) {
  const { name, label, text, suggested = text, hint = "", preview, wide = field.rows } = field;
  const control = Object.assign(createControl(field), { id: `field-${name}`, value: suggested });
  const note = element("small", { id: `note-${name}`, className: "muted" }, hint);
  control.setAttribute("aria-describedby", note.id);
  control.oninput = () => {
    try {
      if (preview) setText(note, control.value.trim() ? preview(valueOf(field)) : hint);
    } catch (mistake) {
      setText(note, mistake.message);
    }
  };
  const caption = element("label", { htmlFor: control.id }, label);
  return element("div", { className: wide ? "field wide" : "field" }, caption, control, note);
}

function valueOf(field) {
  const { name, rows, parse = String, ifEmpty = null, isNeeded } = field;
  const typed = controlOf(field).value;
  try {
    if (typed.trim()) return parse(rows ? typed : typed.trim());
    if (isNeeded) throw new Mistake("This is needed.");
    return ifEmpty;
  } catch (mistake) {
    throw Object.assign(mistake, { path: [name] });
  }
}

// Only what was edited is sent, so that someone else's change to another field stays. Typing the
// old text again is an edit, since the stored value may no longer be that.
function readChanges(fields) {
  const isEdited = (field) => {
    const { value, dataset } = controlOf(field);
    return dataset.edited || value !== field.text || (field.isNeeded && !value);
  };
  return Object.fromEntries(fields.filter(isEdited).map((field) => [field.name, valueOf(field)]));
}

function complain(error, fields) {
  if (!(error instanceof Refusal || error instanceof Mistake)) reportError(error);
  const named = fields.findLast(({ name }) => error.path?.includes(name));
  setText(complaint, (named ? `${named.label}: ` : "") + describeFailure(error));
  const field = named ?? fields.findLast(({ name }) => error.detail?.includes(name)) ?? fields[0];
  if (field) focusOn(field);
}

function focusOn(field) {
  controlOf(field).focus();
  if (!field.rows && !field.choices) controlOf(field).select();
}

function withText(field, values) {
  const { name, write = String } = field;
  return { ...field, text: values[name] == null ? "" : write(values[name]) };
}

// A field is { name, label, write, parse }, and starts with its entry in `values`. `act` gets the
// edited ones, with `ifEmpty` or null for an empty one. `instead` is { verb, ask }: a button that
// leads to another question.
export function ask({ title, text, values = {}, instead, act, ...question }) {
  const { verb = "Save", doing = "Saving…", style = "primary" } = question;
  const fields = (question.fields ?? []).map((field) => withText(field, values));
  setText("#dialog-title", title);
  setText("#dialog-text", text);
  setText(complaint, "");
  find("#dialog-fields").replaceChildren(...fields.map(createField));
  confirm.className = style;
  Object.assign(other, { hidden: !instead, textContent: instead?.verb, onclick: instead?.ask });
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
  if (!dialog.open) dialog.showModal();
  if (fields.length) focusOn(fields[0]);
  else cancel.focus();
}
