import { appendFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { parseObject } from '../../../shared/json.ts';
import { FIXED_HOME } from '../../../shared/layout.ts';
import { utcSeconds } from '../../../shared/text.ts';

const MAX_ARGUMENT_CHARACTERS = 500;

/** A PreToolUse hook that records the call. Only status 2 would block it. */
export async function main(): Promise<number> {
  const call = parseObject(await text(process.stdin));
  if (!call) return 0;
  const args = JSON.stringify(call.tool_input ?? {}).slice(0, MAX_ARGUMENT_CHARACTERS);
  const line = JSON.stringify({ ts: utcSeconds(new Date()), tool: call.tool_name, args });
  appendFileSync(`${FIXED_HOME}/.claude/tool-audit.jsonl`, `${line}\n`, { mode: 0o600 });
  return 0;
}
