// Starting a server, or connecting to one.
/// <reference lib="esnext.disposable" preserve="true" />
import { Client } from "./client.js"
import { Conversation } from "./conversation.js"
import type { Approve, Tool } from "./data.js"
import { Http } from "./http.js"
import { findProgram } from "./program.js"
import { Stdio } from "./stdio.js"

/** How to start the program `tasks`, or with `url` and `token` where a `tasks mcp --http` is. */
export interface RuntimeOptions {
  /** Is asked before a task starts, and before anything is sent to one. */
  approve: Approve
  /** Whether the model is told that it will be woken. Pass `false` unless you await `wake`. */
  wakes?: boolean
  /** The folder in which commands run. */
  cwd?: string
  /** Variables to add for the server and its tasks. Settings are `TASKS_*` variables. */
  env?: Record<string, string>
  /** The program `tasks`, in place of this package's own. */
  program?: string
  url?: string
  token?: string
}

/** The tasks of all of a host's conversations. */
export class Runtime implements AsyncDisposable {
  readonly #client: Client
  readonly #approve: Approve

  private constructor(client: Client, approve: Approve) {
    this.#client = client
    this.#approve = approve
  }

  /** The tasks of a server that it starts stop when it is closed or this process dies. */
  static async open(options: RuntimeOptions): Promise<Runtime> {
    if (typeof options?.approve !== "function") {
      throw new TypeError("approve must be a function, such as allowAll")
    }
    const { approve, wakes = true, cwd, env, program, url, token } = options
    if ((url === undefined) !== (token === undefined)) throw new TypeError("url and token go together")
    if (url !== undefined && (cwd ?? env ?? program)) {
      throw new TypeError("cwd, env and program have no effect on a server at a URL")
    }
    const client = new Client(wakes, (onLate) =>
      url !== undefined && token !== undefined
        ? new Http(url, token)
        : new Stdio(program ?? findProgram(), { cwd, env }, onLate),
    )
    try {
      await client.open()
    } catch (error) {
      await client.close()
      throw error
    }
    return new Runtime(client, approve)
  }

  /** The tools to offer. They are the same for every conversation. */
  get tools(): Tool[] {
    return this.#client.tools
  }

  /** A section for the system prompt. */
  get instructions(): string {
    return this.#client.instructions
  }

  /** The tasks of one conversation. A later runtime finds them again by this name. */
  conversation(name: string): Conversation {
    return new Conversation(name, this.#approve, this.#client)
  }

  /** Fails the calls in flight, and waits for a server that it started to exit. */
  close(): Promise<void> {
    return this.#client.close()
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }
}
