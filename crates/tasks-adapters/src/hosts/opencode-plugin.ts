// Reports on background tasks, and wakes an idle session. Written by `tasks setup`.
import type { Plugin } from "@opencode-ai/plugin"
import { execFile } from "node:child_process"

const PROGRAM: string = "{program}"
const HOOK_TIMEOUT_MS = 15_000

type Run = { code: unknown; stdout: string; stderr: string }
type Answer = { hookSpecificOutput: { additionalContext: string } }
type Voice = { agent?: string; model?: { providerID: string; modelID: string }; variant?: string }
type Session = {
  isSubagent: boolean
  // A woken turn keeps its session's agent and model: the defaults may be allowed to do more.
  voice?: Voice
  // A report that could not start a turn. It rides with the next message.
  undelivered: string
}

export const TasksPlugin: Plugin = ({ client }) => {
  const sessions = new Map<string, Session>()

  const sessionOf = async (id: string): Promise<Session> => {
    const known = sessions.get(id)
    if (known) return known
    const found = await client.session.get({ path: { id } }).catch(() => undefined)
    const session = sessions.get(id) ?? { isSubagent: Boolean(found?.data?.parentID), undelivered: "" }
    sessions.set(id, session)
    return session
  }

  const hook = async (id: string, event: string, fields: object, wait = false): Promise<Run> => {
    const agent_id = (await sessionOf(id)).isSubagent ? id : undefined
    const input = JSON.stringify({ hook_event_name: event, session_id: id, agent_id, ...fields })
    const args = ["hook", "opencode", ...(wait ? ["--wait"] : [])]
    return new Promise((resolve) => {
      const child = execFile(PROGRAM, args, { timeout: wait ? 0 : HOOK_TIMEOUT_MS }, (error, stdout, stderr) => {
        resolve({ code: error?.code ?? 0, stdout, stderr })
      })
      child.stdin?.on("error", () => undefined).end(input)
    })
  }

  const ask = async (id: string, event: string, fields: object = {}): Promise<string> => {
    const { code, stdout } = await hook(id, event, fields)
    if (code !== 0 || !stdout.endsWith("}\n")) return ""
    return (JSON.parse(stdout) as Answer).hookSpecificOutput.additionalContext
  }

  const wakeWhenDue = async (id: string): Promise<void> => {
    const { code, stderr: text } = await hook(id, "Stop", {}, true)
    if (code !== 2) return
    const session = await sessionOf(id)
    const body = { ...session.voice, parts: [{ type: "text" as const, text }] }
    const sent = await client.session.promptAsync({ path: { id }, body }).catch((error: unknown) => ({ error }))
    if (sent.error) session.undelivered += text
  }

  return Promise.resolve({
    // This tells the server that its model can be woken.
    config: (config) => {
      const server = config.mcp?.tasks
      if (server?.type === "local") server.environment = { ...server.environment, OPENCODE_TASKS_PLUGIN: "loaded" }
      return Promise.resolve()
    },

    "chat.message": async (input, { message, parts }) => {
      const id = input.sessionID
      const session = await sessionOf(id)
      const isFirstHere = !session.voice
      session.voice = { agent: message.agent, model: message.model, variant: (input as Voice).variant }
      const part = parts.findLast((part) => part.type === "text")
      if (part?.type !== "text") return
      const reports = [session.undelivered]
      session.undelivered = ""
      // The session may have been resumed, with tasks from an earlier run.
      if (isFirstHere) reports.push(await ask(id, "SessionStart", { source: "resume" }))
      reports.push(await ask(id, "UserPromptSubmit", { prompt: part.text }))
      for (const report of reports) if (report) part.text += `\n\n${report}`
    },

    // All sessions of a folder share one server, and a call does not say whose it is.
    "tool.execute.before": async ({ tool, sessionID }, output) => {
      if (!tool.startsWith("tasks_")) return
      await ask(sessionID, "PreToolUse", { tool_name: tool, tool_input: output.args as unknown })
    },

    "tool.execute.after": async ({ sessionID }, result) => {
      if (!result) return
      const text = await ask(sessionID, "PostToolUse")
      if (!text) return
      // An MCP tool's result comes here as the server sent it, and opencode may yet cut off its end.
      if ("content" in result && Array.isArray(result.content)) result.content.unshift({ type: "text", text })
      else result.output += `\n\n${text}`
    },

    event: async ({ event }) => {
      if (event.type === "session.deleted") sessions.delete(event.properties.info.id)
      if (event.type === "session.compacted") await ask(event.properties.sessionID, "PostCompact")
      if (event.type === "session.idle") void wakeWhenDue(event.properties.sessionID)
    },
  })
}
