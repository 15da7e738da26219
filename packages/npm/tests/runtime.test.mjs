// The package against a real server. `TASKS_HOME` is a scratch folder.
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { describe, test } from "node:test"
import { setTimeout as sleep } from "node:timers/promises"

import { allowAll, Runtime } from "tasks-mcp"

const LATER = { command: "sleep 0.2; echo built", yield_ms: 0 }
const FOREVER = { command: "echo pid=$$; exec sleep 600", wait_for: "pid=", yield_ms: 30000 }

const pidIn = (text) => Number(/pid=(\d+)/.exec(text)[1])

async function ended(pid) {
  while (existsSync(`/proc/${pid}`)) await sleep(20)
}

async function httpServer(t, settings = {}) {
  const server = spawn("tasks", ["mcp", "--http", "0"], { env: { ...process.env, TASKS_HTTP_TOKEN: "secret", ...settings } })
  t.after(() => server.kill())
  const [line] = await once(server.stderr, "data")
  return { url: /http:\S+/.exec(line)[0], token: "secret" }
}

async function openWith(t, options) {
  const runtime = await Runtime.open({ approve: allowAll, ...options })
  t.after(() => runtime.close())
  return runtime.conversation(randomUUID())
}

for (const transport of ["stdio", "http"]) {
  const open = async (t, options) => openWith(t, { ...(transport === "http" && (await httpServer(t))), ...options })

  describe(transport, () => {
    test("a call gives text and data", async (t) => {
      const tasks = await open(t)
      assert(tasks.tools.some((tool) => tool.name === "start_task" && tool.needsApproval))
      const result = await tasks.call("start_task", { command: "exit 3", yield_ms: 30000 }, { callId: "c1" })
      const [task] = result.tasks
      assert.deepEqual([result.isError, task.status, task.exit_code, task.call_id], [false, "failed", 3, "c1"])
    })

    test("bad arguments are an error result", async (t) => {
      const tasks = await open(t)
      for (const args of ['{"command": ', { command: "\ud800" }, { command: "x".repeat(9 << 20) }, null]) {
        assert((await tasks.call("start_task", args)).isError)
      }
      assert.equal((await tasks.call("list_tasks")).text, "No tasks.")
    })

    test("the promise of a wake can be turned off", async (t) => {
      assert.match((await open(t)).instructions, /will be woken/)
      assert.match((await open(t, { wakes: false })).instructions, /Nothing wakes you/)
    })

    test("only true approves", async (t) => {
      const answers = [false, "no", undefined, true]
      const tasks = await open(t, { approve: async (request) => request.command === "true" && answers.shift() })
      for (const isError of [true, true, true, false]) {
        assert.equal((await tasks.call("start_task", { command: "true" })).isError, isError)
      }
      assert.equal((await tasks.call("list_tasks")).text.match(/bash-/g).length, 1)
    })

    test("a conversation is asked one thing at a time, and an abort ends the question", async (t) => {
      const [events, stop, asked] = [[], new AbortController(), Promise.withResolvers()]
      const approve = ({ command }) => {
        events.push(command)
        asked.resolve()
        return command === "first" && new Promise(() => {})
      }
      const tasks = await open(t, { approve })
      const first = tasks.call("start_task", { command: "first" }, { signal: stop.signal })
      await asked.promise
      const second = tasks.call("start_task", { command: "second" })
      await tasks.call("list_tasks")
      events.push("aborted")
      stop.abort()
      await assert.rejects(first, { name: "AbortError" })
      assert((await second).isError)
      assert.deepEqual(events, ["first", "aborted", "second"])
    })

    test("a batch comes again until it is recorded, and an aborted wake loses nothing", async (t) => {
      const tasks = await open(t)
      await assert.rejects(tasks.wake(assert.fail, { signal: AbortSignal.timeout(50) }), { name: "TimeoutError" })
      await tasks.call("start_task", LATER)
      await assert.rejects(tasks.wake((batch) => Promise.reject(new Error(batch.text))), /built/)
      assert.equal(await tasks.notices((batch) => batch.notices[0].cause), "ended")
      assert.equal(await tasks.notices((batch) => batch.text), "")
    })

    test("the feed follows a task until its conversation is closed", async (t) => {
      const tasks = await open(t)
      await tasks.call("start_task", FOREVER)
      for await (const task of tasks.changes()) {
        if (!task.live) return assert.equal(task.status, "cancelled")
        await tasks.close()
      }
    })

    test("adopted work ends, fails and is cancelled", async (t) => {
      const tasks = await open(t)
      await tasks.adopt(async () => `${"😀".repeat(400_000)}\n42 rows`, { label: "query" })
      assert.match(await tasks.wake((batch) => batch.text), /42 rows/)
      await tasks.adopt(() => Promise.reject(new Error("no table")), { label: "query" })
      assert.match(await tasks.wake((batch) => batch.text), /failed.*no table/)
      let stopped
      const task = await tasks.adopt((signal) => sleep(600_000, "", { signal: (stopped = signal) }), { label: "slow" })
      const result = await tasks.call("cancel_task", { task_id: task.id })
      assert.deepEqual([result.tasks[0].status, stopped.aborted], ["cancelled", true])
    })
  })
}

test("approve is required", async () => {
  await assert.rejects(Runtime.open({}), /approve must be/)
})

test("a server that cannot start says why", async (t) => {
  await assert.rejects(openWith(t, { env: { TASKS_MAX_TASKS: "many" } }), /code 1.*TASKS_MAX_TASKS/)
  await assert.rejects(openWith(t, { program: "/missing" }), /cannot start.*missing/)
  await assert.rejects(openWith(t, { ...(await httpServer(t)), token: "wrong" }), /valid token/)
})

test("calls fail with the cause when the server dies", async (t) => {
  writeFileSync("server.sh", '#!/bin/sh\necho $$ > server.pid; exec tasks "$@"', { mode: 0o755 })
  const tasks = await openWith(t, { program: "./server.sh" })
  const pid = pidIn((await tasks.call("start_task", FOREVER)).text)
  const waking = tasks.wake(assert.fail)
  process.kill(Number(readFileSync("server.pid")), "SIGKILL")
  await assert.rejects(waking, /ended by SIGKILL/)
  await assert.rejects(tasks.call("list_tasks"), /ended by SIGKILL/)
  await ended(pid)
})

test("nothing outlives a killed host", async () => {
  const script = `
    import { allowAll, Runtime } from "tasks-mcp"
    const runtime = await Runtime.open({ approve: allowAll })
    console.log((await runtime.conversation("killed").call("start_task", ${JSON.stringify(FOREVER)})).text)`
  const host = spawn(process.execPath, ["--input-type=module", "-e", script])
  const pid = pidIn(await once(host.stdout, "data"))
  assert(existsSync(`/proc/${pid}`))
  host.kill("SIGKILL")
  await ended(pid)
})

test("an idle host keeps its tasks, and one that has gone does not", async (t) => {
  const server = await httpServer(t, { TASKS_HTTP_CLOSE_AFTER: "4s" })
  const idle = await openWith(t, server)
  await idle.call("start_task", FOREVER)
  const gone = await Runtime.open({ approve: allowAll, ...server })
  const pid = pidIn((await gone.conversation("gone").call("start_task", FOREVER)).text)
  await gone.close()
  await ended(pid)
  assert.match((await idle.call("list_tasks")).text, /working/)
})
