import { printable } from '../shared/text.ts';
import type { Style } from './terminal/styles.ts';

const BINARY_LINE = /^(?:(?:literal|delta) \d+|[A-Za-z](?:[!-~]{5})+|)$/;
const HUNK_STYLES: Record<string, Style> = { '@': 'cyan', '+': 'green', '-': 'red' };

/** A patch for a person to read. No control character of the agent's is left but tabs, and binary content is only named. */
export function readableLines(patch: Uint8Array): { text: string; style: Style | undefined }[] {
  let part: 'header' | 'hunk' | 'binary' = 'header';
  const lines = Buffer.from(patch).toString().split('\n').slice(0, -1);
  return lines.flatMap((line) => {
    if (line.startsWith('diff --git ')) part = 'header';
    else if (part === 'binary' && BINARY_LINE.test(line)) return [];
    // Whatever follows the encoded lines is shown, such as the next commit's message.
    else if (part === 'binary') part = 'header';
    else if (line.startsWith('@@')) part = 'hunk';
    else if (line === 'GIT binary patch') part = 'binary';
    const text =
      part === 'binary' ? 'Binary files differ' : line.replace(/\r$/, '^M').split('\t').map(printable).join('\t');
    return { text, style: part === 'hunk' ? HUNK_STYLES[line.charAt(0)] : 'bold' };
  });
}
