// A server at a URL.
import { MCP_VERSION, type Request, type Response, type Transport } from "./client.js"
import { TasksError } from "./data.js"

/** Exchanges messages with `tasks mcp --http`. Closing a connection cancels its request. */
export class Http implements Transport {
  readonly #url: string
  readonly #token: string

  constructor(url: string, token: string) {
    this.#url = url
    this.#token = token.trim()
  }

  async exchange(request: Request, signal: AbortSignal): Promise<Response> {
    const headers = {
      Authorization: `Bearer ${this.#token}`,
      Accept: "application/json, text/event-stream",
      "Content-Type": "application/json",
      "MCP-Protocol-Version": MCP_VERSION,
      "Mcp-Method": request.method,
    }
    const body = JSON.stringify(request)
    let status, text
    try {
      const response = await fetch(this.#url, { method: "POST", headers, body, signal })
      status = response.status
      text = await response.text()
    } catch (error) {
      signal.throwIfAborted()
      const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error
      throw new TasksError(`the tasks server at ${this.#url} does not answer: ${String(cause)}`)
    }
    try {
      const message = JSON.parse(text) as Response
      if ("jsonrpc" in message) return message
    } catch {
      // It is a proxy's page or the like, which the error below quotes.
    }
    throw new TasksError(`the tasks server at ${this.#url} answered ${status} ${text.slice(0, 200)}`)
  }

  close(): Promise<void> {
    return Promise.resolve()
  }
}
