// One conversation's tools and notices.
import { once } from "node:events"

import { follow, type Work } from "./adoption.js"
import type { Client } from "./client.js"
import {
  allowAll,
  type ApprovalRequest,
  type Approve,
  type Batch,
  type Result,
  type Task,
  TasksError,
  type Tool,
} from "./data.js"

/** JSON-RPC's codes for a message that is unreadable or too large, which arguments can make it. */
const BAD_MESSAGE: unknown[] = [-32700, -32600]
/** A request is asked again if what it would do has changed meanwhile, as a restart's can. */
const MAX_APPROVALS = 3

export interface WaitOptions {
  /** Ends the wait. That loses no notice, and stops no task. */
  signal?: AbortSignal
}

export interface CallOptions extends WaitOptions {
  /** The model's id for the call, which its task and its approval request carry. */
  callId?: string
}

export interface AdoptOptions {
  label: string
  callId?: string
  notify?: "interrupt" | "wake" | "defer" | "never"
}

type CallAnswer =
  | (Omit<Result, "isError"> & { is_error: boolean })
  | { approval: ApprovalRequest; digest: string }
type Claimed = Batch & { receipt: string | null }

/** One conversation's tasks. No call on it reaches another's. `Runtime.conversation` makes it. */
export class Conversation {
  readonly name: string
  /** The tools to offer to the model. */
  readonly tools: Tool[]
  /** A section for the system prompt. */
  readonly instructions: string
  readonly #approve: Approve
  readonly #client: Client

  constructor(name: string, approve: Approve, client: Client) {
    this.name = name
    this.tools = client.tools
    this.instructions = client.instructions
    this.#approve = approve
    this.#client = client
  }

  /**
   * Runs a model's tool call. A bad or refused call gives an error result, and does not throw.
   * @param args An object, or the JSON text that the model wrote.
   */
  async call(name: string, args: unknown = {}, { callId, signal }: CallOptions = {}): Promise<Result> {
    let decision: object = { approved: this.#approve === allowAll }
    for (let asked = 0; ; asked++) {
      let answer
      try {
        const user_waiting = [...this.#client.usersWaiting].some(({ owner }) => owner === this.name)
        const call = { name, arguments: args, call_id: callId, user_waiting, ...decision }
        answer = await this.#request<CallAnswer>("call", call, signal)
      } catch (error) {
        if (!(error instanceof TasksError && BAD_MESSAGE.includes(error.code))) throw error
        return { text: `error: ${error.message}`, isError: true, tasks: [], notices: [] }
      }
      if (!("approval" in answer)) {
        return { text: answer.text, isError: answer.is_error, tasks: answer.tasks, notices: answer.notices }
      }
      if (asked >= MAX_APPROVALS) {
        decision = { refused: "the request keeps changing" }
      } else if ((await this.#ask(answer.approval, signal)) === true) {
        decision = { approved: answer.digest }
      } else {
        decision = { refused: "the host or its user said no" }
      }
    }
  }

  /**
   * Gives `record` what is pending now, for a model that is between two steps. The text may be empty.
   *
   * Put the text in the history there. The batch is committed when `record` returns, and comes
   * again if it throws.
   */
  async notices<T>(record: (batch: Batch) => T | Promise<T>): Promise<T> {
    return this.#settle(await this.#request<Claimed>("claim", {}), record)
  }

  /** As `notices`, but it first waits until an idle model should be woken. Await it only while the model is idle. */
  async wake<T>(record: (batch: Batch) => T | Promise<T>, { signal }: WaitOptions = {}): Promise<T> {
    for (;;) {
      const claimed = await this.#request<Claimed>("wake", {}, signal)
      if (claimed.text) return this.#settle(claimed, record)
    }
  }

  /** Reports a message from the user. That ends the model's waits and refills the wake budget. */
  async userSpoke(): Promise<void> {
    await this.#request("user_spoke", {})
  }

  /** Says that a user's message is queued, until the result is called. Calls that begin meanwhile hardly wait. */
  userWaiting(): () => void {
    const message = { owner: this.name }
    this.#client.usersWaiting.add(message)
    return () => void this.#client.usersWaiting.delete(message)
  }

  /** Every task now, and then each again whenever it changes. New output is not a change. */
  async *changes({ signal }: WaitOptions = {}): AsyncGenerator<Task, never> {
    for (let since = 0; ; ) {
      const page = await this.#request<{ tasks: Task[]; revision: number }>("changes", { since }, signal)
      since = page.revision
      yield* page.tasks.reverse()
    }
  }

  /**
   * Makes a task of the host's own work, whose text becomes the output. A rejection fails the task.
   * `work` is called once the task is accepted, and its signal is aborted if the task is stopped.
   */
  async adopt(work: Work, { label, callId, notify }: AdoptOptions): Promise<Task> {
    const { task } = await this.#request<{ task: Task }>("adopt", { label, call_id: callId, notify })
    void follow(this.#client, { owner: this.name, task_id: task.id }, work)
    return task
  }

  /** Stops this conversation's tasks, other than detached ones. Their history stays. */
  async close(): Promise<void> {
    await this.#request("close", {})
  }

  #request<T>(method: string, params: object, signal?: AbortSignal): Promise<T> {
    return this.#client.request(method, { owner: this.name, ...params }, signal)
  }

  /** With two questions open at once a person could not tell which one they answer, so these take turns. */
  #ask(request: ApprovalRequest, stop?: AbortSignal): Promise<unknown> {
    const { approving } = this.#client
    return this.#client.untilStopped(stop, async ({ signal }) => {
      const [aborted, earlier] = [once(signal, "abort"), approving.get(this.name) ?? Promise.resolve()]
      const asked = earlier.then(() => !signal.aborted && this.#approve({ ...request, conversation: this.name }, signal))
      const answer = Promise.race([asked, aborted])
      const over = Promise.allSettled([earlier, answer]).then(() => {
        if (approving.get(this.name) === over) approving.delete(this.name)
      })
      approving.set(this.name, over)
      await answer
      signal.throwIfAborted()
      return answer
    })
  }

  async #settle<T>(claimed: Claimed, record: (batch: Batch) => T | Promise<T>): Promise<T> {
    const { text, notices, more, receipt } = claimed
    let recorded
    try {
      recorded = await record({ text, notices, more })
    } catch (error) {
      if (receipt) await this.#client.tell("release", { owner: this.name, receipt })
      throw error
    }
    if (receipt) await this.#request("commit", { receipt })
    return recorded
  }
}
