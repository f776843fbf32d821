// Inputs that `npm run fuzz` has found, each with its right result.
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { Deadline } from '../../src/agents/delivery/deadline.ts';
import { readSources } from '../../src/config/load.ts';
import { readNpmFile } from '../../src/config/npmrc.ts';
import { MeteredRequest } from '../../src/gateway/usage/metered-request.ts';
import { unpackParcel } from '../../src/handoff/format/attachments.ts';
import { answerRequest } from '../../src/handoff/peer/remote.ts';
import { remoteMachine } from '../../src/handoff/peer/ssh.ts';
import { Request, Wire } from '../../src/handoff/remote/wire.ts';
import { createContext, physicalPath } from '../../src/host/context.ts';
import { encodeFrame } from '../../src/link/frames.ts';
import { parseEnvelope, parseObject } from '../../src/shared/json.ts';
import { onLines } from '../../src/shared/json-lines.ts';
import { PendingBytes } from '../../src/shared/pending-bytes.ts';
import { identifySandbox } from '../../src/store/identity.ts';
import { receiveChanges } from '../../src/sync/receive.ts';
import { parseHeader, TRANSFER_FRAMES } from '../../src/sync/transfer.ts';
import { parseGitConfig, readGitConfig } from '../../src/workspace/git/config.ts';
import { world } from '../lab/index.ts';

test('pending bytes come out as they went in, and a slice outlives later chunks', () => {
  const steps = fc.array(fc.tuple(fc.uint8Array({ maxLength: 20 }), fc.nat(15)));
  fc.assert(
    fc.property(steps, (all) => {
      const pending = new PendingBytes();
      const taken = all.map(([chunk, count]) => {
        pending.append(Buffer.from(chunk));
        return pending.take(count);
      });
      expect(Buffer.concat([...taken, pending.bytes])).toEqual(Buffer.concat(all.map(([chunk]) => chunk)));
    }),
    { seed: 1 },
  );
});

test('a frame that arrives a byte at a time moves to a new buffer only as often as its size doubles', () => {
  const pending = new PendingBytes();
  const buffers = new Set();
  for (let count = 0; count < 1 << 16; count++) {
    pending.append(Buffer.of(1));
    buffers.add(pending.bytes.buffer);
  }
  expect(buffers.size).toBeLessThanOrEqual(17);
});

test('no line is parsed after the first bad one', () => {
  const [stream, values] = [new PassThrough(), []];
  onLines(stream, 100, (value) => values.push(value));
  const parse = vi.spyOn(JSON, 'parse');
  stream.emit('data', `{"a":1}\n${'\n'.repeat(50)}{"b":2}\n`);
  const parsed = parse.mock.calls.length;
  parse.mockRestore();
  expect([values, parsed, stream.destroyed]).toEqual([[{ a: 1 }], 2, true]);
});

test('each of many misspelt keys is reported, and the first thousand with a guess', () => {
  const w = world();
  const cwd = w.workspace('app', { files: { '.sandy/config': 'SANDY_MODLE=a\n'.repeat(1001) } });
  const { problems } = readSources(createContext({ HOME: w.home }), cwd);
  expect(problems.slice(999).map(({ message }) => message.split('ignored. ')[1])).toEqual([
    'Did you mean SANDY_MODEL?',
    'There is no such setting; sandy --print-schema lists them.',
  ]);
});

test('a git config that includes itself gives its settings once, and counts as partly read', () => {
  const w = world();
  const path = w.write('git/config', '[a]\nb = c\n[include]\npath = ./config\n');
  const { settings, partlyRead } = readGitConfig([path], w.home);
  expect([settings.map(([key]) => key), partlyRead.size]).toEqual([['a.b', 'include.path'], 1]);
});

test('an include whose path is too long for the system is not followed', () => {
  const w = world();
  w.write('git/other', '[a]\nb = c\n');
  const read = (way: string) => readGitConfig([w.write('git/config', `[include]\npath = ${way}other\n`)], w.home);
  expect([read('./').settings.length, read('./').partlyRead.size]).toEqual([2, 0]);
  expect([read('./'.repeat(2048)).settings.length, read('./'.repeat(2048)).partlyRead.size]).toEqual([1, 1]);
});

test("a request's model is found wherever its body is cut", () => {
  const body = Buffer.from('{"system":"x","model":"opus"}');
  for (let at = 0; at < body.length; at++) {
    const request = new MeteredRequest({ url: '/v1/messages', headers: {} });
    for (const chunk of [body.subarray(0, at), body.subarray(at)]) request.readRequest(chunk);
    expect(request.charge().model).toBe('opus');
  }
});

test("a transfer's header whose mode or time is no number is malformed", () => {
  const header = (mode: unknown) => Buffer.from(JSON.stringify({ kind: 'folder', path: 'a', mode }));
  expect(parseHeader(header(0o755))).toEqual({ kind: 'folder', path: 'a', mode: 0o755 });
  expect(() => parseHeader(header({ toString: 1 }))).toThrow('malformed');
  expect(() => parseHeader(Buffer.from('{"kind":"file","path":"a","mode":1,"mtimeMs":1e999}'))).toThrow('malformed');
});

test.each([-1, 1e308])('a file whose time is %d arrives all the same', async (mtimeMs) => {
  const w = world();
  const root = w.workspace('copy');
  const frames = [
    encodeFrame(TRANSFER_FRAMES, 'header', JSON.stringify({ kind: 'file', path: 'a', mode: 0o644, mtimeMs })),
    encodeFrame(TRANSFER_FRAMES, 'data', 'text'),
    encodeFrame(TRANSFER_FRAMES, 'end'),
  ];
  const receiver = { root, draft: join(w.home, 'draft'), syncsEachFile: false, maxBytes: 100 };
  await receiveChanges(Readable.from(frames), { ...receiver, accepts: () => true, didChange: () => undefined });
  expect(readFileSync(join(root, 'a'), 'utf8')).toBe('text');
});

test('a path that is too long for the system stays as it was given', () => {
  const paths = [`/${'a'.repeat(300)}`, '/a'.repeat(2000), '/a'.repeat(100_000)];
  expect(paths.map(physicalPath)).toEqual(paths);
});

test('a request from another machine that lacks a field is refused with a fix', async () => {
  const context = createContext({ HOME: world().home });
  const ask = (fields: object) =>
    answerRequest(context, JSON.stringify({ version: 1, forMs: 9000, ...fields }), new AbortController().signal);
  expect(await ask({ do: 'deliver' })).toMatchObject({
    reason: 'remote_version_unsupported',
    fix: 'Use the same sandy on both machines.',
  });
  expect(await ask({ do: 'list', options: {} })).toMatchObject({ result: { sessions: [] } });
});

test('a request from another machine is refused if it names a path of megabytes', async () => {
  const context = createContext({ HOME: world().home });
  const ask = async (fields: object) => {
    const request = JSON.stringify({ version: 1, forMs: 9000, ...fields });
    return (await answerRequest(context, request, new AbortController().signal)).reason;
  };
  const path = '/a'.repeat(1 << 20);
  expect(await ask({ do: 'resolve', address: { to: `sandy:${path}` } })).toBe('remote_version_unsupported');
  expect(await ask({ do: 'list', options: { home: path } })).toBe('remote_version_unsupported');
  expect(await ask({ do: 'resolve', address: { to: 'sandy:/a/a' } })).toBe('target_not_found');
});

test('a git config section may have a subsection and no name, as in git', () => {
  expect(parseGitConfig('[ "Sub"]\nk = v\n')).toEqual({ settings: [['.Sub.k', 'v']], whole: true });
  expect(parseGitConfig('[]\n').whole).toBe(false);
});

test("another machine's answer may hold a line separator, and a refusal that is no text is still a refusal", async () => {
  const w = world();
  const list = (answer: object) => {
    const printed = w.write('printed', `Welcome!\n${JSON.stringify(answer)}\n`);
    w.write('bin/ssh', `#!/bin/sh\nexec /bin/cat '${printed}'\n`, 0o755);
    const context = createContext({ HOME: w.home, PATH: join(w.home, 'bin') });
    return remoteMachine({ context, deadline: new Deadline(15_000) }, 'far').list({});
  };
  const sessions = [{ name: 'a\u2028b' }];
  expect(await list({ result: { sessions, errors: [] } })).toMatchObject({ sessions });
  await expect(list({ reason: { toString: 1 } })).rejects.toMatchObject({ reason: 'remote_unavailable' });
});

test('long JSON that is all brackets or all small values is refused before it is built', async () => {
  const withExtra = (fields: string, extra: string) => `{${fields},"extra":${extra}}`;
  const deep = `${'['.repeat(200_000)}${']'.repeat(200_000)}`;
  const wide = `[${'{},'.repeat(200_000)}{}]`;
  const long = JSON.stringify('[{,\\"'.repeat(200_000));
  const receive = (extra: string) =>
    new Wire(Readable.from([`${withExtra('"do":"over","moved":0', extra)}\n`]), new PassThrough()).receive(Request);
  const unpack = (extra: string) => unpackParcel(withExtra('"letter":"","attachments":[]', extra));
  for (const extra of [deep, wide]) {
    await expect(receive(extra)).rejects.toThrow("not in sandy's protocol");
    expect(() => unpack(extra)).toThrow('It is malformed');
  }
  expect(await receive(long)).toEqual({ do: 'over', moved: 0 });
  expect(unpack(long).attachments).toEqual([]);
  expect(parseObject(withExtra('"a":1', deep))).toBeUndefined();
  expect(parseObject(withExtra('"a":1', wide))?.a).toBe(1);
});

test('a long message of few values parses as JSON.parse has it, whatever its strings hold', () => {
  const text = fc.string({ unit: fc.constantFrom(...'[]{},"\\a') });
  fc.assert(
    fc.property(text, text, fc.jsonValue({ maxDepth: 2 }), (key, filler, value) => {
      const json = JSON.stringify({ [key]: value, filler: `${filler},`.repeat(300_000 / (filler.length + 1)) });
      expect(parseEnvelope(json)).toEqual(JSON.parse(json));
    }),
    { numRuns: 30, seed: 1 },
  );
});

test('an address whose directory has the longest name is a sandbox that was not launched', async () => {
  const { home } = world();
  const context = createContext({ HOME: home }, undefined, home);
  mkdirSync(join(context.home, 'sandboxes'), { recursive: true });
  const address = { to: `sandy:task@~/${'a'.repeat(255)}` };
  const request = JSON.stringify({ version: 1, forMs: 60_000, do: 'resolve', address });
  const answer = await answerRequest(context, request, new AbortController().signal);
  expect(answer).toMatchObject({ reason: 'target_not_found', fix: expect.stringMatching(/\w/) });
  expect(identifySandbox(`/${'a'.repeat(240)}`).id).toMatch(/^a{240}-\w{8}$/);
  expect(identifySandbox(`/${'a'.repeat(241)}`).id).toMatch(/^a{64}-\w{8}$/);
});

test('an npmrc with a megabyte of backslashes is read, and they still escape a variable', () => {
  const w = world();
  const slashes = '\\'.repeat(1 << 20);
  const path = w.write('.npmrc', `a=\${A}${slashes}x\nb=\\\${A}\nc=\${A}\${A}\n`);
  expect(readNpmFile(createContext({ HOME: w.home, A: 'v' }), path)).toEqual({
    a: `v${slashes.slice(1 << 19)}x`,
    b: ['$', '{A}'].join(''),
    c: 'vv',
  });
});
