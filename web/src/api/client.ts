/** The one client. Its types come from the server's OpenAPI description: `make types`. */

import createClient from "openapi-fetch";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];
export type Recipe = NonNullable<Schemas["Scope"]["selection"]>;

export const api = createClient<paths>({ baseUrl: "." });

/** Where this browser keeps the name with which its edits are signed. */
export const AUTHOR_KEY = "author";

/** The server has begun a job that reads what the request needs. */
export class NotYet extends Error {}

api.use({
  onRequest({ request }) {
    request.headers.set("X-Author", encodeURIComponent(localStorage.getItem(AUTHOR_KEY) ?? ""));
  },
  async onResponse({ response }) {
    if (response.ok) return;
    const body = await response.json().catch(() => null);
    if (response.status === 503 && body?.detail) throw new NotYet(body.detail);
    throw new Error(body?.detail ?? `The server failed (${response.status}). Its terminal says why.`);
  },
  onError({ request }) {
    if (!request.signal.aborted) return new Error("The server does not answer. Is `phenolens view` still running?");
  },
});

/** The body of a reply. A refusal is thrown, with the server's reason as its message. */
export async function body<Body>(request: Promise<{ data?: Body }>): Promise<Body> {
  return (await request).data as Body;
}
