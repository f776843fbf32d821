import fc from 'fast-check';
import { expect, test } from 'vitest';
import { textFilter } from '../../../src/cli/terminal/text-filter.ts';

function shown(...chunks: Buffer[]) {
  const filter = textFilter();
  return chunks.map(filter.write).join('') + filter.end();
}

test('text stays, colours go, and other controls are spelt out', () => {
  expect(shown(Buffer.from('\x1b[1;31mgrün\x1b[0m\t日本\r\nx\ry\x1b]52;c;aGk=\x07\x9b'))).toBe(
    'grün\t日本\nx\ny\\u001b]52;c;aGk=\\u0007\\u009b',
  );
});

test('no control gets through, wherever the output is cut', () => {
  const piece = fc.constantFrom('\x1b', '[', ']', '3', ';', 'm', '\r', '\n', '\x07', '\x9b', 'é', '😀', 'a');
  const bytes = fc.oneof(
    fc.array(piece, { maxLength: 30 }).map((pieces) => Buffer.from(pieces.join(''))),
    fc.uint8Array().map(Buffer.from),
  );
  fc.assert(
    fc.property(bytes, fc.nat(), (output, at) => {
      const cut = at % (output.length + 1);
      const text = shown(output.subarray(0, cut), output.subarray(cut));
      expect(text).toBe(shown(output));
      expect(text).not.toMatch(/(?![\n\t])\p{Cc}/u);
    }),
    { seed: 5, numRuns: 500 },
  );
});
