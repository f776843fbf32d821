import { watch } from 'node:fs';
import { unless } from '../../shared/errors.ts';
import { makeFolder } from '../../shared/files.ts';
import { asObject, type JsonObject } from '../../shared/json.ts';
import { contentText, entryOf, interruption, toolCall } from '../common/entries.ts';
import { TranscriptFollower } from '../common/follow-transcripts.ts';
import type { AgentEvent, AgentPlace, Follower } from '../types.ts';

/** Claude Code files these under the user's name: a slash command, and its output. */
const NO_PROMPT = /^(<(local-)?command-|<bash-)/;

export function follow({ home }: AgentPlace, tell: (event: AgentEvent) => void): Follower {
  // Its record there changes whenever its state does.
  const sessions = `${home}/.claude/sessions`;
  makeFolder(sessions);
  unless(['ENOSPC', 'EMFILE'], () => watch(sessions, () => tell({ kind: 'change' })).unref());
  return new TranscriptFollower(
    {
      folder: `${home}/.claude/projects`,
      depth: 1,
      path: /([\w-]+)\.jsonl$/,
      reader: (conversation) => (record) => readRecord(record, conversation),
      timeOf: ({ timestamp }) => timestamp,
    },
    tell,
  );
}

export function readRecord(record: JsonObject, conversation: string): AgentEvent[] {
  if (record.isSidechain || record.isCompactSummary) return [];
  const { content } = asObject(record.message);
  const text = contentText(content);
  if (record.type === 'user' && text.startsWith('[Request interrupted')) return interruption(conversation);
  // A handoff's notice is marked as meta, like the reminders that Claude Code writes to itself.
  const isPrompt = record.type === 'user' && (!record.isMeta || record.origin) && !NO_PROMPT.test(text);
  if (isPrompt) return entryOf('prompt', text, conversation);
  if (record.type !== 'assistant') return [];
  const calls = [content].flat().map(asObject);
  return [
    ...entryOf(record.isApiErrorMessage ? 'error' : 'message', text, conversation),
    ...calls.flatMap(({ type, name, input }) => (type === 'tool_use' ? toolCall(name, input, conversation) : [])),
  ];
}
