const PATIENCE_MS = 4000;

// An answer other than 200. Any other failure means that there was no answer.
export class Refusal extends Error {
  constructor(status, text) {
    super(text.trim());
    this.status = status;
  }
}

export async function ask(route, parameters = {}) {
  // fetch() refuses an address with a password in it, which a relative one would inherit.
  const address = new URL(`api/${route}`, location.origin + location.pathname);
  address.search = new URLSearchParams(parameters);
  // The header keeps the browser's password prompt from opening.
  const response = await fetch(address, { headers: { "X-Requested-With": "lagline" }, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.json();
}

// For what the daemon may rightly refuse: {refusal} in place of the answer.
export function askUnlessRefused(route, parameters) {
  return ask(route, parameters).catch((error) => {
    if (![400, 403, 404].includes(error.status)) throw error;
    return { refusal: error.message };
  });
}
