// A server that runs as a child of this process.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process"
import { existsSync } from "node:fs"
import { createInterface } from "node:readline"

import type { Request, Response, Transport } from "./client.js"
import { TasksError } from "./data.js"

const MAX_STDERR_LENGTH = 2000
const EXIT_TIMEOUT_MS = 15_000
/** How long the last output of a server that has exited may take. Another process may hold its pipes. */
const DRAIN_TIMEOUT_MS = 500

interface Waiter {
  resolve(response: Response): void
  reject(reason: unknown): void
}

/** Exchanges messages with `tasks mcp`, which stops its tasks and exits when its stdin ends. */
export class Stdio implements Transport {
  readonly #child: ChildProcessWithoutNullStreams
  readonly #waiting = new Map<number | undefined, Waiter>()
  readonly #ended: Promise<void>
  #failure: string | undefined

  constructor(
    program: string,
    options: { cwd?: string; env?: Record<string, string> },
    onLate: (response: Response) => void,
  ) {
    // Node would blame the program.
    if (options.cwd && !existsSync(options.cwd)) throw new TasksError(`there is no folder ${options.cwd}`)
    const child = spawn(program, ["mcp"], {
      cwd: options.cwd,
      // A host that runs inside a task still has conversations of its own.
      env: { ...process.env, TASKS_OWNER: undefined, ...options.env },
      // Ctrl-C is for the host, which may only mean to end a turn.
      detached: process.platform !== "win32",
      windowsHide: true,
    })
    this.#child = child
    let stderr = ""
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-MAX_STDERR_LENGTH)
    })
    // A write fails only if the server has gone, and its exit tells why.
    child.stdin.on("error", () => undefined)
    createInterface({ input: child.stdout }).on("line", (line) => this.#receive(line, onLate))
    child.on("error", (error) => this.#fail(`cannot start the tasks server: ${error.message}`))
    child.on("exit", () => {
      setTimeout(() => [child.stdout, child.stderr].forEach((it) => it.destroy()), DRAIN_TIMEOUT_MS).unref()
    })
    this.#ended = new Promise((resolve) => {
      child.on("close", (code, signal) => {
        const how = signal ? `was ended by ${signal}` : `exited with code ${code}`
        this.#fail(`the tasks server ${how}${stderr.trim() ? `: ${stderr.trim()}` : ""}`)
        resolve()
      })
    })
  }

  exchange(request: Request, signal: AbortSignal): Promise<Response> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw new TasksError(this.#failure)
      this.#write(request)
      this.#waiting.set(request.id, { resolve, reject })
      signal.addEventListener("abort", () => {
        this.#take(request.id)?.reject(signal.reason)
        const params = { requestId: request.id }
        this.#write({ jsonrpc: "2.0", method: "notifications/cancelled", params })
      })
    })
  }

  async close(): Promise<void> {
    this.#child.stdin.end()
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), EXIT_TIMEOUT_MS)
    await this.#ended
    clearTimeout(timer)
  }

  #write(message: object): void {
    this.#child.stdin.write(`${JSON.stringify(message)}\n`)
  }

  #receive(line: string, onLate: (response: Response) => void): void {
    try {
      const response = JSON.parse(line) as Response
      const waiter = this.#take(response.id)
      if (waiter) waiter.resolve(response)
      else onLate(response)
    } catch {
      // A server that is killed may leave half a line. Any other program is told to exit.
      this.#child.stdin.end()
    }
  }

  #take(id: number | undefined): Waiter | undefined {
    const waiter = this.#waiting.get(id)
    this.#waiting.delete(id)
    return waiter
  }

  #fail(cause: string): void {
    this.#failure ??= cause
    for (const id of this.#waiting.keys()) this.#take(id)?.reject(new TasksError(this.#failure))
  }
}
