// Reports on background tasks, and wakes an idle session. Written by `tasks setup`.
import type { Plugin } from "@opencode-ai/plugin"
import { execFile } from "node:child_process"

const PROGRAM: string = "{program}"

type Run = { code: unknown; stdout: string; stderr: string }
type Voice = { agent?: string; model?: { providerID: string; modelID: string }; variant?: string }

export const TasksPlugin: Plugin = async ({ client }) => {
  // One opencode runs a server and a plugin for each open folder. This name pairs them.
  const name = crypto.randomUUID()
  // All sessions of a folder share the server. Reports go to the last one that used its tools.
  let session: string | undefined
  // A woken turn keeps its session's agent and model: the defaults may be allowed to do more.
  const voices = new Map<string, Voice>()
  // A report that could not start a turn. It rides with the next message.
  let undelivered = ""

  const hook = (input: object, flags: string[], timeout: number): Promise<Run> =>
    new Promise((resolve) => {
      const child = execFile(PROGRAM, ["hook", "opencode", ...flags], { timeout }, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr }),
      )
      child.stdin?.on("error", () => {}).end(JSON.stringify({ session_id: name, ...input }))
    })

  const ask = async (event: string, prompt?: string): Promise<string> => {
    const { code, stdout } = await hook({ hook_event_name: event, prompt }, [], 15_000)
    return code === 0 && stdout.endsWith("}\n") ? JSON.parse(stdout).hookSpecificOutput.additionalContext : ""
  }

  const wakeWhenDue = async (): Promise<void> => {
    const { code, stderr: text } = await hook({ hook_event_name: "Stop" }, ["--wait"], 0)
    if (code !== 2 || !session) return
    const body = { ...voices.get(session), parts: [{ type: "text" as const, text }] }
    const sent = await client.session.promptAsync({ path: { id: session }, body }).catch((error) => ({ error }))
    if (sent.error) undelivered += text
  }

  // A subagent's session ends with its job, so its tasks are reported to the session above it.
  const root = async (id: string): Promise<string> => {
    const parent = (await client.session.get({ path: { id } }).catch(() => undefined))?.data?.parentID
    return parent ? root(parent) : id
  }

  return {
    config: async (config) => {
      const server = config.mcp?.tasks
      if (server?.type === "local") server.environment = { ...server.environment, OPENCODE_TASKS_PLUGIN: name }
    },

    "chat.message": async (input, { message, parts }) => {
      const { variant } = input as Voice
      voices.set(input.sessionID, { agent: message.agent, model: message.model, variant })
      const part = parts.findLast((part) => part.type === "text")
      if (input.sessionID !== session || part?.type !== "text") return
      const report = undelivered + (await ask("UserPromptSubmit", part.text))
      undelivered = ""
      if (report) part.text += `\n\n${report}`
    },

    "tool.execute.after": async ({ tool, sessionID }, result) => {
      if (tool.startsWith("tasks_")) session = await root(sessionID)
      if (sessionID !== session || !result) return
      const text = await ask("PostToolUse")
      if (!text) return
      // An MCP tool's result comes here as the server sent it.
      if ("content" in result && Array.isArray(result.content)) result.content.push({ type: "text", text })
      else result.output += `\n\n${text}`
    },

    event: async ({ event }) => {
      if (event.type === "session.deleted") voices.delete(event.properties.info.id)
      if (event.type === "session.compacted" && event.properties.sessionID === session) await ask("PostCompact")
      if (event.type === "session.idle" && event.properties.sessionID === session) void wakeWhenDue()
    },
  }
}
