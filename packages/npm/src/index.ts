/**
 * Background tasks for AI agents.
 *
 * ```ts
 * await using runtime = await Runtime.open({ approve: allowAll })
 * const tasks = runtime.conversation("thread-1")
 * const result = await tasks.call("start_task", { command: "make" })
 * await tasks.wake((batch) => history.push(batch.text))
 * ```
 *
 * `tasks-mcp/ai` adapts it to the Vercel AI SDK.
 * @module
 */
export type { AdoptOptions, CallOptions, Conversation, WaitOptions } from "./conversation.js"
export type { ApprovalRequest, Approve, Batch, Notice, Result, Task, Tool } from "./data.js"
export { allowAll, TasksError } from "./data.js"
export { Runtime, type RuntimeOptions } from "./runtime.js"
