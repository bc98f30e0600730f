const PATIENCE_MS = 4000;

export class NoAnswer extends Error {}

// An answer other than 200.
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
  try {
    // The header keeps the browser's password prompt from opening.
    const response = await fetch(address, { headers: { "X-Requested-With": "lagline" }, signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!response.ok) throw new Refusal(response.status, await response.text());
    return await response.json();
  } catch (error) {
    // A proxy answers with 5xx when the daemon does not.
    throw error.status < 500 ? error : new NoAnswer();
  }
}

// For what the daemon may rightly refuse: {refusal} in place of the answer.
export function askUnlessRefused(route, parameters) {
  return ask(route, parameters).catch((error) => {
    if (![400, 403, 404].includes(error.status)) throw error;
    return { refusal: error.message };
  });
}
