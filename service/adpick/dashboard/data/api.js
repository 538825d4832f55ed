// Calls the service. Addresses are relative, so the page works under a proxy's prefix.

const KEY = "adpick-admin-key";
const TIMEOUT_MS = 60_000;
const PLACEMENT_NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;

// `status` is 0 when no answer came. `field` names the part of the request that was at fault.
export class Refusal extends Error {
  constructor(status, message, field = null) {
    super(message);
    Object.assign(this, { status, field });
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
export function placementPath(name) {
  if (PLACEMENT_NAME.test(name)) return `placements/${name}`;
  const rule = "up to 64 of A–Z, a–z, 0–9, “_”, “.” and “-”, and starts with a letter or a digit";
  throw new Refusal(422, `“${name}” is not a placement's name. A name has ${rule}.`);
}

// `parameters` is a list of [name, value].
export const read = (name, part, parameters = []) =>
  call("GET", `${placementPath(name)}/${part}?${new URLSearchParams(parameters)}`);

// Ids go in the body, which no proxy rewrites. A stale page must not bring back what was deleted.
export const update = (name, changes) =>
  call("PUT", `${placementPath(name)}?create=false`, changes);

export async function call(method, path, body) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  return send(path, { method, body: body && JSON.stringify(body), signal }, "json");
}

// A plain link could not carry the key.
export const download = (path) => send(path, {}, "blob");

async function send(path, options, form) {
  // A header holds bytes, and the service compares keys as UTF-8.
  const keyBytes = String.fromCharCode(...new TextEncoder().encode(key.get() ?? ""));
  const headers = keyBytes ? { Authorization: `Bearer ${keyBytes}` } : {};
  let response;
  try {
    response = await fetch(path, { ...options, headers });
    key.readOnly = response.headers.get("Adpick-Access") === "read";
    if (response.ok) return await response[form]();
  } catch {
    throw new Refusal(0, "The service is unreachable.");
  }
  throw refusalOf(response.status, await response.json().catch(() => null));
}

function refusalOf(status, reply) {
  if (!reply?.detail) return new Refusal(status, `The service could not answer (HTTP ${status}).`);
  const first = Array.isArray(reply.detail) ? reply.detail[0] : { msg: String(reply.detail) };
  const cause = first.msg.replace(/^Value error, /, "");
  return new Refusal(status, `${cause[0].toUpperCase()}${cause.slice(1)}.`, first.loc?.at(-1));
}
