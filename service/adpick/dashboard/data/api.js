// Calls the service. Addresses are relative, so the page works under a proxy's prefix.

import { inPlainWords } from "../text/refusals.js";
import { name as checkedName } from "../text/typed.js";
import { placementName } from "./address.js";

const KEY = "adpick-admin-key";
// A call is given up when nothing has arrived for this long.
const SILENCE_MS = 60_000;

// `status` is 0 when no whole answer came. `path` leads to the part of the request that was at
// fault, and `detail` is what the service said.
export class Refusal extends Error {
  constructor(status, message, { path, detail } = {}) {
    super(message);
    Object.assign(this, { status, path, detail, isUncertain: status === 0 || status >= 500 });
  }
}

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (text) => sessionStorage.setItem(KEY, text),
  forget: () => sessionStorage.removeItem(KEY),
  // As the latest reply said.
  readOnly: false,
};

// Checked here, since a browser or a proxy would send a name such as `..` to another route.
export function placementPath(name = placementName) {
  try {
    return `placements/${checkedName(name)}`;
  } catch ({ message }) {
    throw new Refusal(422, message.replace("cannot be a name", "is not a placement's name"));
  }
}

// `parameters` is a list of [name, value].
export const read = (part, parameters = [], name = placementName) =>
  call("GET", `${placementPath(name)}/${part}?${new URLSearchParams(parameters)}`);

// Ids go in the body, which no proxy rewrites. A stale page must not bring back what was deleted,
// so ads and campaigns are created only where that is the point.
export const update = (changes, creates = false) =>
  call("PUT", `${placementPath()}?create=${creates ? "ads" : "false"}`, changes);

export async function call(method, path, body) {
  const text = await (await send(path, { method, body: body && JSON.stringify(body) })).text();
  return text && parse(text);
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Refusal(0, "Something other than the service answered.");
  }
}

// Returns the body as a blob. Files come this way too, since a plain link could not carry the key.
export async function send(path, options) {
  // A header holds bytes, and the service compares keys as UTF-8.
  const keyBytes = String.fromCharCode(...new TextEncoder().encode(key.get() ?? ""));
  const headers = keyBytes ? { Authorization: `Bearer ${keyBytes}` } : {};
  const aborter = new AbortController();
  const parts = [];
  let response, timer;
  function wait() {
    clearTimeout(timer);
    timer = setTimeout(() => aborter.abort(), SILENCE_MS);
  }
  function write(part) {
    parts.push(part);
    wait();
  }
  try {
    wait();
    response = await fetch(path, { ...options, headers, signal: aborter.signal });
    await response.body?.pipeTo(new WritableStream({ write }));
  } catch {
    const fault = aborter.signal.aborted ? "has stopped answering" : "is unreachable";
    throw new Refusal(0, `The service ${fault}.`);
  } finally {
    clearTimeout(timer);
  }
  if (!response.ok) throw await refusalOf(response.status, new Response(new Blob(parts)));
  key.readOnly = response.headers.get("Adpick-Access") === "read";
  return new Blob(parts);
}

async function refusalOf(status, body) {
  const reply = await body.json().catch(() => null);
  if (!reply?.detail) return new Refusal(status, `The service could not answer (HTTP ${status}).`);
  const { msg, loc } = Array.isArray(reply.detail) ? reply.detail[0] : { msg: `${reply.detail}` };
  return new Refusal(status, inPlainWords(status, msg), { path: loc, detail: msg });
}
