// Finds the native program, which is in this platform's own package.
import { createRequire } from "node:module"

import { TasksError } from "./data.js"

const PACKAGE = `tasks-mcp-${process.platform}-${process.arch}`
const FILE = process.platform === "win32" ? "tasks.exe" : "tasks"

export function findProgram(): string {
  try {
    return createRequire(import.meta.url).resolve(`${PACKAGE}/${FILE}`)
  } catch {
    throw new TasksError(
      `the package ${PACKAGE} is missing. Install tasks-mcp again without --omit=optional. ` +
        "It exists for Linux with glibc and macOS, on x64 and arm64, and for Windows on x64.",
    )
  }
}
