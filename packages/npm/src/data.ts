// The values that the server sends. Tasks, notices and requests keep the names of `tasks ls --json`.

/** The server refused a request, or cannot be reached. The message names the cause. */
export class TasksError extends Error {
  override name = "TasksError"
  /** The JSON-RPC error code, if the server answered. */
  readonly code: number | undefined

  constructor(message: string, code?: number) {
    super(message)
    this.code = code
  }
}

/** A tool to offer to a model. */
export interface Tool {
  name: string
  description: string
  /** The JSON Schema of its arguments. */
  schema: Record<string, unknown>
  /** The same, for OpenAI's strict mode. */
  strictSchema: Record<string, unknown>
  readOnly: boolean
  /** Whether its calls are put to `approve`. */
  needsApproval: boolean
}

/** A task at one moment, as `tasks ls --json` prints it. */
export interface Task {
  id: string
  kind: string
  label: string
  status: string
  /** Whether anything of it runs or will run. */
  live: boolean
  exit_code: number | null
  detail: string | null
  question: string | null
  /** The id of the tool call that started it. */
  call_id: string | null
  [field: string]: unknown
}

/** A report about one task. One that comes again has the same task and number. */
export interface Notice {
  number: number
  /** `ended`, `matched`, `asked`, `tick`, `watched` or `listens_instead`. */
  cause: string
  task: Task
  [field: string]: unknown
}

/** Notices, as one message for the model. */
export interface Batch {
  /** Empty if there are none. */
  text: string
  notices: Notice[]
  /** How many did not fit. They follow once this batch is committed. */
  more: number
}

/** The answer to a tool call. */
export interface Result {
  /** What the model reads. */
  text: string
  /** Whether the call was refused. A task that fails is not an error. */
  isError: boolean
  /** The tasks that it is about. */
  tasks: Task[]
  notices: Notice[]
}

/** What a model wants to do. It may hold secrets: show it, but do not log it. */
export interface ApprovalRequest {
  /** `start` for a new task, or `input` for typing into one or signalling it. */
  type: string
  /** All that would happen, for the person who decides. */
  description: string
  conversation: string
  call_id: string | null
  /** The shell text, if it starts a command. */
  command?: string | null
  [field: string]: unknown
}

/** Decides a request. Only `true` allows it. `signal` is aborted if the answer is no longer needed. */
export type Approve = (request: ApprovalRequest, signal: AbortSignal) => boolean | Promise<boolean>

/** Allows everything: for a sandbox, or when the framework asks the user. */
export const allowAll: Approve = () => true
