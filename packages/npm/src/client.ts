// Requests of the protocol for hosts, over either transport.
import { randomUUID } from "node:crypto"
import { setMaxListeners } from "node:events"

import { TasksError, type Tool } from "./data.js"

export const MCP_VERSION = "2026-07-28"
/** How long the server has to answer, on top of the longest wait that it allows. */
const ANSWER_TIMEOUT_MS = 60_000
/** A timer of more than this would fire at once. */
const MAX_TIMER_MS = 2 ** 31 - 1

export interface Request {
  jsonrpc: "2.0"
  id: number
  method: string
  params: object
}

export interface Response {
  id?: number
  result?: unknown
  error?: { code: number; message: string }
}

export interface Transport {
  /** Rejects with the signal's reason once that is aborted. */
  exchange(request: Request, signal: AbortSignal): Promise<Response>
  close(): Promise<void>
}

interface Description {
  instructions: string
  tools: (Pick<Tool, "name" | "description" | "schema"> & {
    strict_schema: Tool["schema"]
    read_only: boolean
    needs_approval: boolean
  })[]
  max_wait_ms: number
  gone_after_ms: number | null
}

/** One connection. */
export class Client {
  tools: Tool[] = []
  instructions = ""
  /** The name of a conversation for each message that its model has yet to get. */
  readonly usersWaiting: Set<{ owner: string }> = new Set()
  /** For each conversation that has requests to decide, when the last of them will have been. */
  readonly approving: Map<string, Promise<unknown>> = new Map()
  readonly #transport: Transport
  readonly #meta: object
  readonly #closed = new AbortController()
  #lastId = 0
  #timeoutMs = ANSWER_TIMEOUT_MS
  #heartbeat: NodeJS.Timeout | undefined

  /** `connect` gets the function to call with a response that nobody waits for any more. */
  constructor(wakes: boolean, connect: (onLate: (response: Response) => void) => Transport) {
    this.#meta = {
      "io.modelcontextprotocol/protocolVersion": MCP_VERSION,
      "io.modelcontextprotocol/clientInfo": { name: "tasks-mcp-node", version: "1" },
      "io.modelcontextprotocol/clientCapabilities": {
        extensions: { "tasks-mcp/host": { version: 1, wakes, client: randomUUID() } },
      },
    }
    // Each request in flight listens to it.
    setMaxListeners(0, this.#closed.signal)
    this.#transport = connect((response) => this.#releaseLate(response))
  }

  async open(): Promise<void> {
    const description = await this.request<Description>("describe", {})
    this.instructions = description.instructions
    this.tools = description.tools.map((tool) => ({
      name: tool.name,
      description: tool.description,
      schema: tool.schema,
      strictSchema: tool.strict_schema,
      readOnly: tool.read_only,
      needsApproval: tool.needs_approval,
    }))
    this.#timeoutMs = Math.min(ANSWER_TIMEOUT_MS + description.max_wait_ms, MAX_TIMER_MS)
    if (description.gone_after_ms !== null) {
      // This keeps the server from closing the conversations of a host that is only idle.
      const interval = Math.min(description.gone_after_ms / 4, MAX_TIMER_MS)
      this.#heartbeat = setInterval(() => void this.tell("describe", {}), interval).unref()
    }
  }

  async close(): Promise<void> {
    clearInterval(this.#heartbeat)
    this.#closed.abort(new TasksError("the runtime is closed"))
    await this.#transport.close()
  }

  request<T>(method: string, params: object, signal?: AbortSignal): Promise<T> {
    const [id, withMeta] = [++this.#lastId, { ...params, _meta: this.#meta }]
    const request = { jsonrpc: "2.0", id, method: `host/${method}`, params: withMeta } as const
    const tooLate = `the tasks server did not answer in ${Math.round(this.#timeoutMs / 1000)} s`
    return this.untilStopped(signal, async (giveUp) => {
      const timer = setTimeout(() => giveUp.abort(new TasksError(tooLate)), this.#timeoutMs)
      const response = this.#transport.exchange(request, giveUp.signal)
      const { result, error } = await response.finally(() => clearTimeout(timer))
      if (error) throw new TasksError(error.message, error.code)
      return result as T
    })
  }

  /** Runs `work` with a controller that is aborted with `signal`, or when the connection is closed. */
  async untilStopped<T>(signal: AbortSignal | undefined, work: (giveUp: AbortController) => Promise<T>): Promise<T> {
    const stops = signal ? [this.#closed.signal, signal] : [this.#closed.signal]
    stops.forEach((stop) => stop.throwIfAborted())
    const giveUp = new AbortController()
    const onStop = (): void => giveUp.abort(stops.find((stop) => stop.aborted)?.reason)
    stops.forEach((stop) => stop.addEventListener("abort", onStop))
    try {
      return await work(giveUp)
    } finally {
      stops.forEach((stop) => stop.removeEventListener("abort", onStop))
    }
  }

  /** A request that may fail unnoticed, because the server copes without it. */
  async tell(method: string, params: object): Promise<void> {
    await this.request(method, params).catch(() => undefined)
  }

  #releaseLate(response: Response): void {
    const { owner, receipt } = (response.result ?? {}) as { owner?: string; receipt?: string }
    if (receipt) void this.tell("release", { owner, receipt })
  }
}
