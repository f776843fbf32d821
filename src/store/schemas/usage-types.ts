// The figures of `--usage --json` and of the library. They lie apart from their schema, so that the library's type
// declarations need no other package.

/** No token is counted in two of the four kinds, and `total_tokens` is their sum. */
export interface ModelUsage {
  /** As the provider or the request named it. It is untrusted text. */
  model: string;
  requests: number;
  /** Those of `requests` that were cut off or had no counts, and were charged by their size. */
  estimated_requests: number;
  input_tokens: number;
  cache_read_tokens: number;
  cache_write_tokens: number;
  /** Reasoning included. */
  output_tokens: number;
  total_tokens: number;
}

export interface AgentUsage {
  agent: string;
  /** False when its requests do not pass the broker, so that they are neither counted nor capped. */
  metered: boolean;
  models: ModelUsage[];
}

export interface RunUsage {
  /** `null` when the run has no cap. */
  token_budget: number | null;
  total_tokens: number;
  agents: AgentUsage[];
}

/** Of a sandbox's live run, else of its last. */
export interface SandboxUsage extends RunUsage {
  /** The sandbox's id. */
  sandbox: string;
  /** `null` when its record is lost. */
  workspace: string | null;
  /** Only the sandbox of a task has it. */
  task?: string;
  live: boolean;
  /** ISO 8601, in UTC. */
  launched_at: string;
}
