import type { Activity } from '../shared/activity.ts';

/** Something that happened in a live sandbox. Later releases add types, so pass over those that you do not know. */
export type SandboxEvent = EventBody & {
  /** Counts from 1 for each supervisor. A gap means that the reader was too slow, or came too late. */
  seq: number;
  /** ISO 8601, in UTC. */
  at: string;
};

export type EventBody =
  /** The sandbox is set up. It comes again whenever the guest has reconnected after a crash. */
  | { type: 'ready' }
  /** `command` numbers the commands of one supervisor. Their arguments may be private, and are left out. */
  | { type: 'command-started'; command: number; kind: 'exec' | 'agent' | 'attach' }
  | { type: 'command-ended'; command: number }
  /** The sandbox's own claim. */
  | { type: 'activity'; agent: string; activity: Activity }
  /** It comes just before the `activity` that follows a turn. */
  | { type: 'turn-ended'; agent: string }
  /** The checkpoint after a turn. Its `id` is that of the one before, if nothing has changed. */
  | { type: 'checkpoint'; id: number }
  /** An `urgent` one is never dropped, however many came before. The text may quote the sandbox. */
  | { type: 'warning'; source: WarningSource; urgent: boolean; text: string }
  /** `cut`: a guard has ended all traffic for the rest of the run. */
  | { type: 'egress-mode'; mode: 'permissive' | 'strict' | 'off' | 'cut' }
  /** `port` is 0 when it is unknown. */
  | { type: 'egress-refused'; host: string; port: number; reason: string }
  | { type: 'egress-allowed'; entries: string[] }
  | { type: 'port-published'; hostPort: number; sandboxPort: number }
  /** The run has used its token budget, and model requests are refused. It comes once for each budget. */
  | { type: 'budget-exhausted'; used: number; budget: number }
  /** The operator has given the run another token budget. */
  | { type: 'budget-set'; budget: number }
  /** The host has begun to fail to renew an agent's token, or has one again. */
  | { type: 'sign-in'; agent: string; failing: boolean }
  /** How many handoffs now wait for an approval or a notice. */
  | { type: 'handoffs-waiting'; count: number }
  /** News of a handoff, as a sentence for the operator. */
  | { type: 'handoff-announced'; text: string }
  /** The last event. `reason` is absent when the sandbox was asked to end. */
  | { type: 'ended'; reason?: string };

/** A warning from `guest` is the sandbox's own claim. */
export type WarningSource =
  'checkpoints' | 'guest' | 'git' | 'handoff' | 'limits' | 'network' | 'protection' | 'supervisor' | 'telegram';
