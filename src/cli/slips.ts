import { nearest } from '../config/nearest.ts';
import { COMMANDS, LAUNCH_COMMANDS } from './flags.ts';

const NAMES = [...COMMANDS, ...LAUNCH_COMMANDS].map(({ name }) => name);
/** A shorter flag of an agent's own is too easily near one of sandy's. */
const SHORTEST_GUESS = '--start'.length;

/** What sandy does not know goes to the agent, so `sandy start` and `sandy --strat` would pass in silence. */
export function slipIn([first = '']: string[]): string | undefined {
  const isLongFlag = first.startsWith('--') && first.length >= SHORTEST_GUESS;
  const meant = isLongFlag ? nearest(first, NAMES) : NAMES.find((name) => name === `--${first}`);
  return meant && meant !== first ? `"${first}" goes to the agent. Did you mean sandy ${meant}?` : undefined;
}
