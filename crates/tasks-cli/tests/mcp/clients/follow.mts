// Follows shell commands as MCP tasks, with the official client and its Tasks package.
// Usage: node follow.mts URL TOKEN TASKS

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { Transport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { createTaskSessionFromClient, resultFromTaskOutcome } from "@modelcontextprotocol/ext-tasks/client";
import type { JsonRpcResponse, RawClientDispatch } from "@modelcontextprotocol/ext-tasks/client";

const [url, token, binary] = process.argv.slice(2);
const clientInfo = { name: "test", version: "1" };
const clientCapabilities = { elicitation: { form: {} }, extensions: { "io.modelcontextprotocol/tasks": {} } };

const overHttp = (): Transport =>
  new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } });

/** The Tasks package leaves it to the host to put its requests on the client's transport. */
function dispatchOn(transport: Transport): RawClientDispatch {
  const waiting = new Map<string, (response: JsonRpcResponse) => void>();
  const passOn = transport.onmessage;
  transport.onmessage = (message: any, extra) => {
    const resolve = waiting.get(message.id);
    if (!resolve) return passOn?.(message, extra);
    resolve(message.error ? { kind: "error", error: message.error } : { kind: "result", result: message.result });
  };
  return (request: any, options) =>
    new Promise((resolve, reject) => {
      const id = `raw-${waiting.size}`;
      waiting.set(id, resolve);
      transport.send({ ...request, jsonrpc: "2.0", id }, { headers: options?.context?.headers }).catch(reject);
    });
}

async function until<T>(attempt: () => T): Promise<T> {
  for (let left = 600; ; left--) {
    try {
      return attempt();
    } catch (error) {
      if (left === 0) throw error;
      await sleep(50);
    }
  }
}

async function follow(name: string, transport: Transport): Promise<void> {
  const client = new Client(clientInfo, { capabilities: clientCapabilities, versionNegotiation: { mode: "auto" } });
  await client.connect(transport);
  const questions: unknown[] = [];
  const session = createTaskSessionFromClient(client, {
    endpointId: name,
    rawDispatch: dispatchOn(transport),
    v2RequestFraming: { protocolVersion: "2026-07-28", clientInfo, clientCapabilities },
    onInputRequest: async (request): Promise<any> => {
      questions.push(request.params?.message);
      return { action: "accept", content: { answer: "Ann" } };
    },
  });
  const start = async (command: string, pty: boolean = false) => {
    const execution = await session.callTool("start_task", { command, pty, yield_ms: 0 });
    assert.equal(execution.kind, "task");
    return execution;
  };

  const completed = await (await start("sleep 1; echo $((6 * 7))")).settle();
  assert.match(JSON.stringify(resultFromTaskOutcome(completed.outcome)), /completed.*\\n42\\n/);

  const answered = await (await start(`read -p 'Name? ' name; echo "hello $name"`, true)).settle();
  assert.match(JSON.stringify(resultFromTaskOutcome(answered.outcome)), /hello Ann/);
  assert.equal(questions.length, 1);
  assert.match(String(questions[0]), /Name\?/);

  const endless = await start(`echo $$ > ${name}.tmp; mv ${name}.tmp ${name}.pid; sleep 600`);
  const pid = await until(() => readFileSync(`${name}.pid`, "utf8").trim());
  await endless.cancel();
  assert.equal((await endless.result()).status, "cancelled");
  await until(() => assert.throws(() => process.kill(Number(pid), 0)));

  await session.close();
  await client.close();
}

/** A client with the older handshake and no extension gets ordinary results. */
async function plain(): Promise<void> {
  const client = new Client(clientInfo);
  await client.connect(overHttp());
  const result = await client.callTool({ name: "start_task", arguments: { command: "sleep 600", yield_ms: 0 } });
  assert.match(JSON.stringify(result.content), /bash-\w{6} working/);
  await client.close();
}

await follow("http", overHttp());
await follow("stdio", new StdioClientTransport({ command: binary, args: ["mcp"], env: process.env as Record<string, string> }));
await plain();
console.log("passed");
