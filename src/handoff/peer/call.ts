import type { Context } from '../../host/context.ts';
import type { JsonObject } from '../../shared/json.ts';
import type { Options } from './options.ts';

/** What a command is given. */
export interface Call {
  context: Context;
  /** Its `operands` follow the command's name. */
  options: Options;
  signal: AbortSignal;
  /** An outcome as the line or lines to print. */
  render(outcome: Outcome): string;
}

/** What a command ends with. */
export interface Outcome {
  /** Default: 0. */
  status?: number;
  json: JsonObject;
  text: string;
}
