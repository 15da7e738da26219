import { allowAll, Runtime } from "tasks-mcp"

const runtime = await Runtime.open({ approve: allowAll })
const tasks = runtime.conversation("thread-1")
// Give the model tasks.tools and tasks.instructions. This is a call that it might make.
const result = await tasks.call("start_task", { command: "sleep 2; echo built" })
console.log(result.tasks[0].id, result.tasks[0].status)
await tasks.wake((batch) => console.log(batch.text))
await runtime.close()
