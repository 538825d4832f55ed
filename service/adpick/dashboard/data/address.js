// Keeps the reader's choices in the address, so that they survive a reload, Back and a shared link.

export const fromAddress = (name) => new URLSearchParams(location.search).get(name);
// The placement that the page is about, or null in the list of them.
export const placementName = fromAddress("placement");

// An address can be typed, so anything unknown gives the first of the choices.
export const choiceFromAddress = (name, choices) =>
  choices.find((choice) => choice === fromAddress(name)) ?? choices[0];

// An empty value removes its name.
export function toAddress(values) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(values)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(null, "", address);
}

export const placementAddress = (name) => `?${new URLSearchParams({ placement: name })}`;
