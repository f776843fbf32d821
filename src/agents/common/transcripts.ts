import { createReadStream, readdirSync, statSync } from 'node:fs';
import type { NoticeResult } from '../../link/protocol.ts';
import { ifExists } from '../../shared/errors.ts';
import { poll } from '../../shared/waiting.ts';

/** Waits for proof that the agent took a text. */
export type Evidence = (text: string) => Promise<NoticeResult>;

const TIMEOUT_MS = 25_000;

/** Call it before sending: only what the transcripts below `folder` gain from now on counts. */
export function watchTranscripts(folder: string): Evidence {
  const before = transcriptSizes(folder);
  const holds = async (needle: string): Promise<boolean> => {
    for (const [path, size] of transcriptSizes(folder)) {
      const start = before.get(path) ?? 0;
      if (size > start && Buffer.concat(await createReadStream(path, { start }).toArray()).includes(needle))
        return true;
    }
    return false;
  };
  return async (text) =>
    (await poll({ timeoutMs: TIMEOUT_MS, everyMs: 150 }, () => holds(JSON.stringify(text).slice(1, -1))))
      ? { outcome: 'taken' }
      : { outcome: 'unknown', reason: "the notice did not appear in the agent's transcript" };
}

export function transcriptSizes(folder: string): Map<string, number> {
  const names = ifExists(() => readdirSync(folder, { recursive: true, encoding: 'utf8' })) ?? [];
  const paths = names.filter((name) => name.endsWith('.jsonl')).map((name) => `${folder}/${name}`);
  return new Map(paths.map((path) => [path, ifExists(() => statSync(path).size) ?? 0]));
}
