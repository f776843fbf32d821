import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse as parseYaml } from 'yaml';
import { quoteUntrusted } from '../../../src/handoff/format/display.ts';
import { ACTIONS, formatLetter, parseLetter, splitFrontMatter } from '../../../src/handoff/format/letter.ts';
import { parseLetterName, parseTicketName, ticketName } from '../../../src/handoff/format/names.ts';
import { Refusal } from '../../../src/handoff/format/refusal.ts';

const SEEDED = { seed: 1, numRuns: 300 };
const NAME = { kind: 'handoff', topic: 'topic' } as const;
const awkward = fc.string({ unit: fc.constantFrom(...'a/ #:"\'\\\n\r\t-~é\u2028\x1b\x9b\u202e', '---\n', 'null') });

describe('front matter', () => {
  it('reads back what it wrote, and YAML reads the same', () => {
    const letters = fc.record({
      to: awkward.map((text) => `/${text}`),
      inReplyTo: fc.option(fc.uuid({ version: 4 })),
      action: fc.option(fc.constantFrom(...ACTIONS)),
      expiresAt: fc.option(fc.constant('2031-05-01T12:00:00+02:00')),
      body: awkward,
    });
    const property = fc.property(letters, (fields) => {
      const text = formatLetter({ ...NAME, ...fields }, { from: fields.body, hop: 1 });
      expect(parseLetter(text, NAME)).toEqual({ ...NAME, ...fields });
      expect(parseYaml(splitFrontMatter(text).header)).toMatchObject({ to: fields.to, hop: 1 });
    });
    fc.assert(property, SEEDED);
  });

  it('answers any header with a letter or a refusal', () => {
    const property = fc.property(awkward, (value) => {
      try {
        expect(parseLetter(`---\nsandy_handoff: 1\nto: ${value}\n---\n`, NAME).to).toBeTypeOf('string');
      } catch (error) {
        expect(error).toBeInstanceOf(Refusal);
      }
    });
    fc.assert(property, SEEDED);
  });

  it.each([
    ['to: b', 'sandy_handoff: 1'],
    ['sandy_handoff: 2\nto: b', 'sandy_handoff: 1'],
    ['sandy_handoff: 1', '"to"'],
    ['sandy_handoff: 1\nto: b\nto: c', 'line 4 repeats'],
    ['sandy_handoff: 1\nto: b\nexpires: never', 'unknown key'],
    ['sandy_handoff: 1\nto: b\ntopic: other', '"topic"'],
    ['sandy_handoff: 1\nto: b\nkind: handback', '"kind"'],
    ['sandy_handoff: 1\nto: b\nin_reply_to: ../x', '"in_reply_to"'],
    ['sandy_handoff: 1\nto: b\nexpires_at: 2031-02-31T00:00:00Z', '"expires_at"'],
    ['sandy_handoff: 1\nto: b\nexpires_at: 2031-13-01T00:00:00Z', '"expires_at"'],
    ['sandy_handoff: 1\nto: b\nexpires_at: 2031-02-01T00:00:00', '"expires_at"'],
    ['sandy_handoff: 1\nto: "b', 'quotes'],
  ])('refuses %j', (header, message) => {
    expect(() => parseLetter(`---\n${header}\n---\ntext`, NAME)).toThrow(message);
  });
});

it('makes a plain file name of any subject, and never a valid one of an invalid one', () => {
  const topics = fc.oneof(awkward, fc.stringMatching(/^[a-z0-9._-]{0,300}$/, { size: 'large' }));
  const property = fc.property(topics, fc.uuid({ version: 4 }), (topic, token) => {
    const subject = `handoff_${topic}.md`;
    const name = ticketName({ type: 'send', token, subject });
    expect(name).toMatch(/^[\w.?-]{1,200}$/);
    expect(parseLetterName(parseTicketName(name).subject)).toEqual(parseLetterName(subject));
  });
  fc.assert(property, SEEDED);
});

it('marks every line of a quoted body, and lets no control character through', () => {
  const property = fc.property(awkward, (body) => {
    const inner = quoteUntrusted(body).split('\n').slice(1, -1);
    for (const line of inner) expect(line.replaceAll('\t', '')).toMatch(/^\| [^\p{Cc}\u2028\u202e]*$/u);
  });
  fc.assert(property, SEEDED);
});
