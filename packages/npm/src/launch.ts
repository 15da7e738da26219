// Runs the native program.
import { spawn } from "node:child_process"
import { constants } from "node:os"

import { findProgram } from "./program.js"

function fail(message: string): never {
  console.error(`tasks-mcp: ${message}`)
  process.exit(1)
}

/** Exits as the program does. */
export function launch(args: string[]): void {
  let program
  try {
    program = findProgram()
  } catch (error) {
    fail((error as Error).message)
  }
  // Node 22.15 and later can give their process to the program, and then take no memory.
  if (process.platform !== "win32") process.execve?.(program, [program, ...args], process.env)

  const child = spawn(program, args, { stdio: "inherit" })
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    // On Windows the console tells the program itself, and `kill` would end it at once.
    process.on(signal, () => process.platform === "win32" || child.kill(signal))
  }
  child.on("error", (error) => fail(`cannot run ${program}: ${error.message}`))
  child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code))
}
