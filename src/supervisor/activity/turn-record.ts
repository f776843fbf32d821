import { stripVTControlCharacters } from 'node:util';
import { squeezed } from '../../agents/common/paste.ts';
import type { Activity, AgentLogEntry } from '../../shared/activity.ts';
import type { Feeds } from '../control/protocol.ts';

/** The entries of the conversation that took a prompt, up to the next prompt. */
export class TurnRecord {
  readonly text: string;
  conversation: string | undefined;
  private isAnswered = false;
  private isOver = false;
  private last: AgentLogEntry | undefined;

  constructor(text: string) {
    // Colours in piped output would go in as stray brackets and digits.
    this.text = stripVTControlCharacters(text);
  }

  add(entry: AgentLogEntry): void {
    // An agent may change the white space of a paste, or wrap it.
    if (entry.kind === 'prompt' && squeezed(entry.text).includes(squeezed(this.text).slice(0, 30)))
      this.conversation ??= entry.conversation;
    if (entry.conversation !== this.conversation) return;
    // Another prompt, such as a handoff's notice, can follow with no idle moment. Before the answer it only steers the turn.
    this.isOver ||= entry.kind === 'prompt' && (this.isAnswered || this.last?.kind === 'error');
    if (this.isOver) return;
    if (entry.kind !== 'tool') this.last = entry;
    this.isAnswered = entry.kind === 'message';
  }

  result(activity: Activity): Pick<Feeds['send'], 'answer' | 'failure'> {
    const { kind, text = '' } = this.last ?? {};
    if (kind === 'error') return { answer: '', failure: text };
    const answer = kind === 'message' ? text : '';
    // An agent that is interrupted early records nothing of it.
    const isCutOff = activity === 'idle' && this.conversation !== undefined && !this.isAnswered;
    return isCutOff ? { answer, failure: 'It ended with no answer, and may have been interrupted.' } : { answer };
  }
}
