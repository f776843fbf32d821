import { StringDecoder } from 'node:string_decoder';
import { printable } from '../../shared/text.ts';

export interface TextFilter {
  /** What can be shown so far. The start of a character or of a sequence waits for its end. */
  write(chunk: Buffer): string;
  end(): string;
}

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: they are what these look for
/** Colours and cursor movements. They carry no text, and would only clutter it if they were spelt out. */
const CONTROL_SEQUENCE = /\x1b\[[0-?]{0,64}[ -/]{0,4}[@-~]/g;
const UNFINISHED = /(?:\r|\x1b(?:\[[0-?]{0,64}[ -/]{0,4})?)$/;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: see above

/** Turns a sandbox's output into text that cannot control a terminal. Line ends and tabs stay. */
export function textFilter(): TextFilter {
  const decoder = new StringDecoder('utf8');
  let held = '';
  return {
    write(chunk) {
      const text = held + decoder.write(chunk);
      held = UNFINISHED.exec(text)?.[0] ?? '';
      return asText(text.slice(0, text.length - held.length));
    },
    end: () => asText(held + decoder.end()),
  };
}

function asText(output: string): string {
  // A carriage return alone would let the next line overwrite this one.
  return output
    .replace(/\r\n?/g, '\n')
    .replace(CONTROL_SEQUENCE, '')
    .replace(/[^\n\t]+/g, printable);
}
