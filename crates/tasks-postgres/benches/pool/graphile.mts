// A process of a fleet of graphile-worker: `graphile.mts add|work URL [batched]`. See `member.rs`.

import { createInterface } from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"

import { Logger, makeWorkerUtils, run } from "graphile-worker"

const [role, connectionString, batched] = process.argv.slice(2)
const logger = new Logger(() => () => {})
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]()

function microseconds(): number {
  return Math.round((performance.timeOrigin + performance.now()) * 1000)
}

async function work(): Promise<void> {
  const concurrentJobs = 16
  // The values that its documentation suggests. It stores a job's end up to 250 ms late.
  const batching = { localQueue: { size: concurrentJobs + 1 }, completeJobBatchDelay: 250 }
  const nothing = (payload: unknown): void => {
    console.log(String(Math.max(0, microseconds() - (payload as { added: number }).added)))
  }
  const preset = { worker: { concurrentJobs, ...(batched ? batching : {}) } }
  const runner = await run({ connectionString, logger, preset, taskList: { nothing } })
  console.log("ready")
  await lines.next()
  await runner.stop()
}

async function add(): Promise<void> {
  const utils = await makeWorkerUtils({ connectionString, logger })
  await utils.migrate()
  console.log("ready")
  for await (const line of lines) {
    const [owners, each, pause] = line.split(" ").map(Number)
    const turn = async (): Promise<void> => {
      for (let count = 0; count < each; count++) {
        await utils.addJob("nothing", { added: microseconds() })
        if (pause > 0) await sleep(pause)
      }
    }
    await Promise.all(Array.from({ length: owners }, turn))
    console.log("added")
  }
  await utils.release()
}

await (role === "add" ? add() : work())
