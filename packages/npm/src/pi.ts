// The extension for the pi coding agent. `package.json` names it, and pi loads it for each session.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent"

import type { Conversation } from "./conversation.js"
import { allowAll, type Approve, type Batch } from "./data.js"
import { Runtime } from "./runtime.js"

const MESSAGE_TYPE = "task-notices"
const ASK_FLAG = "tasks-ask"

export default function extension(pi: ExtensionAPI): void {
  let session: Session | undefined
  pi.registerFlag(ASK_FLAG, { type: "boolean", description: "Ask before a task starts or gets input" })

  pi.on("session_start", async (_, context) => {
    await session?.close()
    const ask: Approve = (request, signal) => context.ui.confirm("Allow this?", request.description, { signal })
    const approve = pi.getFlag(ASK_FLAG) ? ask : allowAll
    // With no interface, pi exits when its turn ends.
    const runtime = await Runtime.open({ approve, wakes: context.hasUI, cwd: context.cwd })
    session = new Session(pi, context, runtime)
  })
  pi.on("session_shutdown", () => session?.close())
  pi.on("input", (event) => {
    // A follow-up is a message that the user wants to wait.
    if (event.source !== "extension" && event.streamingBehavior !== "followUp") return session?.userSpoke()
  })
  pi.on("agent_start", () => session?.turnBegan())
  pi.on("tool_result", () => session?.tellBetweenSteps())
  pi.on("message_end", ({ message }) => {
    if (message.role === "custom" && message.customType === MESSAGE_TYPE) session?.recorded(message.content)
    if (message.role === "user") session?.userWasHeard()
  })
  pi.on("agent_end", () => session?.turnEnded())
}

/** One session's tools and notices. A notice is committed once pi has put it in the session. */
class Session {
  readonly #pi: ExtensionAPI
  readonly #context: ExtensionContext
  readonly #runtime: Runtime
  readonly #tasks: Conversation
  /** The texts that pi has queued, each with the function that says whether it was recorded. */
  readonly #queued = new Map<unknown, (wasRecorded: boolean) => void>()
  #idle = new AbortController()
  #isClosed = false
  #userBeginsTurn = false
  #stopUserWaiting: (() => void) | undefined

  constructor(pi: ExtensionAPI, context: ExtensionContext, runtime: Runtime) {
    this.#pi = pi
    this.#context = context
    this.#runtime = runtime
    this.#tasks = runtime.conversation(`pi:${context.sessionManager.getSessionId()}`)
    for (const { name, description, schema } of runtime.tools) {
      pi.registerTool({
        name,
        label: name,
        description,
        promptGuidelines: name === "start_task" ? [runtime.instructions] : [],
        parameters: schema,
        execute: async (callId, args, signal) => {
          const result = await this.#tasks.call(name, args, { callId, signal })
          if (result.isError) throw new Error(result.text)
          return { content: [{ type: "text", text: result.text }], details: undefined }
        },
      })
    }
    this.#awaitWake()
  }

  async close(): Promise<void> {
    this.#isClosed = true
    await this.#runtime.close()
  }

  async userSpoke(): Promise<void> {
    // When idle, a refilled budget could wake the model ahead of the message. So that waits for the turn.
    this.#userBeginsTurn = this.#context.isIdle()
    if (this.#userBeginsTurn) return
    this.#stopUserWaiting ??= this.#tasks.userWaiting()
    await this.#tasks.userSpoke()
  }

  userWasHeard(): void {
    this.#stopUserWaiting?.()
    this.#stopUserWaiting = undefined
  }

  async turnBegan(): Promise<void> {
    this.#idle.abort()
    if (this.#userBeginsTurn) await this.#tasks.userSpoke()
    this.#userBeginsTurn = false
    await this.tellBetweenSteps()
  }

  turnEnded(): void {
    this.userWasHeard()
    // pi drops what it has queued when the user ends a turn.
    for (const settle of this.#queued.values()) settle(false)
    this.#awaitWake()
  }

  recorded(text: unknown): void {
    this.#queued.get(text)?.(true)
  }

  /** Resolves once pending notices are queued. pi records them only after that. */
  tellBetweenSteps(): Promise<void> {
    return new Promise((resolve) => {
      const told = this.#tasks.notices((batch) => {
        resolve()
        return batch.text ? this.#send(batch, "steer") : undefined
      })
      told.catch(() => resolve())
    })
  }

  #awaitWake(): void {
    this.#idle.abort()
    if (this.#isClosed || !this.#context.hasUI) return
    const { signal } = (this.#idle = new AbortController())
    this.#tasks.wake((batch) => this.#send(batch, "followUp"), { signal }).catch((error: unknown) => {
      if (!signal.aborted && !this.#isClosed) this.#context.ui.notify(`tasks: ${String(error)}`, "error")
    })
  }

  async #send({ text }: Batch, deliverAs: "steer" | "followUp"): Promise<void> {
    const settled = new Promise<boolean>((resolve) => this.#queued.set(text, resolve))
    this.#pi.sendMessage({ customType: MESSAGE_TYPE, content: text, display: true }, { deliverAs, triggerTurn: true })
    const wasRecorded = await settled
    this.#queued.delete(text)
    if (!wasRecorded) throw new Error("the turn ended before its notices were recorded")
  }
}
