// Runs the native program, which is in this platform's own package.
import { spawn } from "node:child_process"
import { createRequire } from "node:module"
import { constants } from "node:os"

const PACKAGE = `tasks-mcp-${process.platform}-${process.arch}`
const FILE = process.platform === "win32" ? "tasks.exe" : "tasks"

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`tasks-mcp: ${message}`)
  process.exit(1)
}

/** @returns {string} */
function findProgram() {
  try {
    return createRequire(import.meta.url).resolve(`${PACKAGE}/${FILE}`)
  } catch {
    return fail(
      `the package ${PACKAGE} is missing. Install tasks-mcp again without --omit=optional. ` +
        "It exists for Linux with glibc and macOS, on x64 and arm64, and for Windows on x64.",
    )
  }
}

/**
 * Exits as the program does.
 * @param {string[]} args
 * @returns {void}
 */
export function launch(args) {
  const program = findProgram()
  // Node 22.15 and later can give their process to the program, and then take no memory.
  if (process.platform !== "win32") process.execve?.(program, [program, ...args], process.env)

  const child = spawn(program, args, { stdio: "inherit" })
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
    // On Windows the console tells the program itself, and `kill` would end it at once.
    process.on(signal, () => process.platform === "win32" || child.kill(signal))
  }
  child.on("error", (error) => fail(`cannot run ${program}: ${error.message}`))
  child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code))
}
