// The library's options for the agents of a live sandbox. Fields are added, and never renamed or removed.
import type { Activity, AgentActivity, AgentLogEntry } from '../../shared/activity.ts';

export interface AgentChoice {
  /** The project's directory. */
  workspace: string;
  /** One of its tasks. Default: the workspace itself. */
  task?: string;
  /** Default: for `send` the sandbox's first agent, and otherwise all. */
  agent?: string;
  /** Aborting it ends the wait. A turn that has begun goes on. */
  signal?: AbortSignal;
}

export interface AgentSendOptions extends AgentChoice {
  text: string;
  /** Resolve only when the turn has ended, or the agent has a question. */
  wait?: boolean;
}

export interface AgentSendResult {
  agent: string;
  /** False when the agent has a dialog open or has exited. `activity` says which. */
  sent: boolean;
  activity: Activity;
  /** With `wait`: the last message of the turn. It is untrusted text. */
  answer?: string;
}

export interface AgentWaitResult {
  activity: 'idle' | 'waiting' | 'exited';
  /** Empty when no agent runs. */
  agents: AgentActivity[];
}

/** For agents that run in their terminal interface, as after `start`. */
export interface AgentControls {
  /** Gives the agent a prompt as the user would, once a running turn has ended. */
  send(options: AgentSendOptions): Promise<AgentSendResult>;
  /** Resolves once one agent waits for the user, or none is at work. */
  wait(options: AgentChoice): Promise<AgentWaitResult>;
  /** What the agents said and did in the latest run. With `follow` it goes on until the sandbox ends. */
  logs(options: AgentChoice & { follow?: boolean }): AsyncIterable<AgentLogEntry>;
}
