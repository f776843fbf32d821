import { asObject } from '../../shared/json.ts';
import { answerOf, jsonEvents, textOf } from '../answer.ts';
import type { Answer } from '../types.ts';

/** Reads the events of `opencode run --format=json`. Each request to the model is one step. */
export function readAnswer(stdout: string): Answer {
  const events = jsonEvents(stdout);
  const conversation = events.find(({ sessionID }) => sessionID)?.sessionID;
  const lastStep = events.slice(events.findLastIndex(({ type }) => type === 'step_start') + 1);
  const failed = lastStep.findLast(({ type }) => type === 'error');
  if (failed) {
    const { name, data } = asObject(failed.error);
    return answerOf('', conversation, textOf(asObject(data).message ?? name));
  }
  const parts = lastStep.filter(({ type }) => type === 'text').map(({ part }) => textOf(asObject(part).text));
  return answerOf(parts.join('\n'), conversation);
}
