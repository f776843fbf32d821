// What each operation of `sandy-peer` takes and gives, on the command line and in the library.
import type { Deadline } from '../../agents/delivery/deadline.ts';
import type { Context } from '../../host/context.ts';
import type { JsonObject } from '../../shared/json.ts';
import type { IntentReport } from './public-view.ts';
import type { SshOptions } from './ssh-arguments.ts';

export interface Operation {
  context: Context;
  deadline: Deadline;
  ssh?: SshOptions;
}

export interface MessageRequest {
  to: string;
  /** A function is called only once the rest of the request has proved valid. */
  body: string | ((deadline: Deadline) => Promise<string>);
  /** Refuses unless the recipient is still this run of the agent. */
  targetGeneration?: string;
  /** The options that only one agent's route reads. */
  routeOptions?: JsonObject;
}

export interface OperationResult<Data = JsonObject> {
  /** `stopped`: by the caller's signal. */
  outcome: 'done' | 'failed' | 'stopped';
  data: Data;
  /** The ledger's record of the message, or the error that kept it from being read. Absent when none is kept. */
  history?: IntentReport | Error;
}
