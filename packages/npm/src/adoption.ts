// Keeping an adopted task and the host's own work in step.
import type { Client } from "./client.js"

/** A message holds 1 MiB, and JSON may take 6 bytes for a character. This splits no character. */
const CHUNK = /[^]{1,65536}/gu

export type Work = (signal: AbortSignal) => Promise<string>

/** Runs the work, aborts it if its task is stopped, and reports how it ends. It never rejects. */
export async function follow(client: Client, task: object, work: Work): Promise<void> {
  const [stopped, done] = [new AbortController(), new AbortController()]
  void awaitStop(client, task, done.signal).then(() => done.signal.aborted || stopped.abort())
  let outcome
  try {
    for (const output of chunks(await work(stopped.signal))) {
      await client.request("report", { ...task, output })
    }
    outcome = { success: true }
  } catch (error) {
    outcome = { success: false, detail: chunks(error)[0] }
  }
  done.abort()
  await client.tell("report", { ...task, outcome })
}

/** Also resolves if the server has gone, since nobody can then read the result. */
async function awaitStop(client: Client, task: object, signal: AbortSignal): Promise<void> {
  for (let stop = false; !stop; ) {
    const answer = client.request<{ stop: boolean }>("await_stop", task, signal)
    stop = await answer.then((it) => it.stop).catch(() => true)
  }
}

function chunks(value: unknown): string[] {
  // The round trip replaces lone surrogates, which the server would refuse.
  return Buffer.from(String(value)).toString().match(CHUNK) ?? []
}
