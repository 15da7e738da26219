// Wakes an idle session when a background task has news. Written by `tasks setup`.
// @ts-check
import { joinSession } from "@github/copilot-sdk/extension"
import { execFile } from "node:child_process"

/** @type {string} */
const PROGRAM = "{program}"

const session = await joinSession({})

/** @type {import("node:child_process").ChildProcess | undefined} */
let waiter

// A notice that could not start a turn. It is sent again when the session is next idle.
let undelivered = ""

/**
 * @param {string} prompt
 * @returns {void}
 */
function wake(prompt) {
  undelivered = ""
  session.send({ prompt }).catch(() => (undelivered += prompt))
}

/** @returns {void} */
function wakeWhenDue() {
  if (undelivered) {
    wake(undelivered)
    return
  }
  waiter = execFile(PROGRAM, ["hook", "copilot", "--wait"], (error, _stdout, prompt) => {
    if (error?.code === 2) wake(undelivered + prompt)
  })
  const input = { hook_event_name: "SessionIdle", session_id: session.sessionId }
  waiter.stdin?.on("error", () => undefined).end(JSON.stringify(input))
}

session.on("session.idle", wakeWhenDue)

// Copilot CLI stops its extensions when the user leaves the session, and may itself go on. A waiter
// that stayed would take a notice that nobody could pass on.
process.on("exit", () => waiter?.kill())
process.on("SIGTERM", () => process.exit())
