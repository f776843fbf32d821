// What an agent is doing, and what it has said. All of it is the sandbox's claim. The library exports these types.

/** The most urgent comes first. `waiting`: it has a question for the user. */
export const ACTIVITIES = ['waiting', 'working', 'starting', 'idle', 'exited'] as const;
export type Activity = (typeof ACTIVITIES)[number];

/** `message` is what the agent said, `tool` a call that it made, and `error` a failure that it reported. */
export const ENTRY_KINDS = ['prompt', 'message', 'tool', 'error'] as const;
export const MAX_ENTRY_CHARACTERS = 200_000;

/** A longer text loses its middle, and says so. */
export function fitEntry(text: string): string {
  if (text.length <= MAX_ENTRY_CHARACTERS) return text;
  const half = MAX_ENTRY_CHARACTERS / 2 - 50;
  return `${text.slice(0, half)}\n[sandy left out ${text.length - 2 * half} characters]\n${text.slice(-half)}`;
}

export interface TranscriptEntry {
  kind: (typeof ENTRY_KINDS)[number];
  /** Untrusted text. */
  text: string;
  /** Tells the entries of conversations that run side by side apart. */
  conversation: string;
}

export interface AgentLogEntry extends TranscriptEntry {
  /** When the host got it. ISO 8601, in UTC. */
  at: string;
  agent: string;
}

export interface AgentActivity {
  agent: string;
  activity: Activity;
  /** Its latest turn ended with an error, or was interrupted. */
  failed?: true;
}

/** The agent that stands for its sandbox. */
export function mostUrgent<T extends AgentActivity>(agents: readonly T[]): T | undefined {
  return agents.toSorted((a, b) => ACTIVITIES.indexOf(a.activity) - ACTIVITIES.indexOf(b.activity))[0];
}
