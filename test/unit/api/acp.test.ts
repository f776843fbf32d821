import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AcpFilter } from '../../../src/api/acp/filter.ts';

function filter() {
  const warnings: string[] = [];
  const it = new AcpFilter({ path: '/real/app', typedPath: '/link/app', sandboxPath: '/in/app' }, (text) =>
    warnings.push(text),
  );
  const parsed = (passage) => Object.fromEntries(Object.entries(passage).map(([to, line]) => [to, JSON.parse(line)]));
  return {
    it,
    warnings,
    editor: (message) => parsed(it.fromEditor(JSON.stringify(message))),
    agent: (message) => parsed(it.fromAgent(typeof message === 'string' ? message : JSON.stringify(message))),
  };
}

test.each([
  ['fs/read_text_file', {}],
  ['fs/write_text_file', {}],
  ['terminal/create', {}],
  ['terminal/output', {}],
  ['mcp/message', {}],
  ['_zed/anything', {}],
  ['elicitation/create', { mode: 'url', url: 'file:///etc/passwd' }],
])('%s is answered with an error, and the editor hears nothing', (method, params) => {
  const { agent, warnings } = filter();
  expect(agent({ id: 7, method, params })).toEqual({
    toAgent: expect.objectContaining({ id: 7, error: expect.anything() }),
  });
  expect([agent({ method, params }), warnings.length]).toEqual([{}, 1]);
  expect(agent({ method: 'session/update', params: { a: 1 } }).toEditor.params).toEqual({ a: 1 });
});

test.each([
  '[{"id":1,"method":"fs/read_text_file"}]',
  '{"id":1,"method":"session/update","method":"fs/read_text_file"}',
  '{"method":"session/update","Method":"fs/read_text_file"}',
  '{"id":1,"method":["session/update","fs/read_text_file"]}',
  '{"id":1,"result":{},"method":"fs/read_text_file"}',
  '{"method":"session/update"}\r{"id":1,"method":"fs/read_text_file"}',
])('nothing rides along in %s', (line) => {
  expect(filter().it.fromAgent(line).toEditor ?? '').not.toContain('fs/');
});

test('whatever an agent sends, the editor gets a known method or the answer to its own request', () => {
  const method = fc.oneof(
    fc.constantFrom('session/update', 'session/request_permission', 'terminal/create'),
    fc.jsonValue(),
  );
  const message = fc.record(
    {
      id: fc.oneof(fc.nat(3), fc.jsonValue()),
      method,
      params: fc.jsonValue(),
      result: fc.jsonValue(),
      other: fc.jsonValue(),
    },
    { requiredKeys: [] },
  );
  fc.assert(
    fc.property(message, (sent) => {
      const { editor, agent } = filter();
      editor({ id: 1, method: 'session/list' });
      const { toEditor } = agent(sent);
      if (!toEditor) return;
      expect(toEditor.method ?? toEditor.id).toBeOneOf(['session/update', 'session/request_permission', 1]);
      expect(toEditor).not.toHaveProperty('other');
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('the agent is told of no powers on the host, and can offer no sign-in that runs a command', () => {
  const { editor, agent } = filter();
  const clientCapabilities = {
    fs: { readTextFile: true },
    terminal: true,
    auth: { terminal: true },
    _meta: { 'terminal-auth': true },
  };
  expect(
    editor({ id: 1, method: 'initialize', params: { protocolVersion: 2, clientCapabilities } }).toAgent.params,
  ).toEqual({
    protocolVersion: 1,
    clientCapabilities: { fs: { readTextFile: false, writeTextFile: false }, terminal: false },
  });
  const authMethods = [
    { id: 'a', name: 'A', type: 'terminal', args: ['--exec'] },
    { id: 'b', name: 'B', _meta: { 'terminal-auth': { command: 'sh' } } },
  ];
  expect(agent({ id: 1, result: { authMethods } }).toEditor.result).toEqual({ authMethods: [{ id: 'b', name: 'B' }] });
});

test("a session's folder is translated or refused, and the editor's servers stay out", () => {
  const { editor } = filter();
  const open = (cwd) =>
    editor({ id: 1, method: 'session/new', params: { cwd, mcpServers: [{ name: 'db', env: ['key'] }] } });
  expect(open('/link/app/src').toAgent.params).toEqual({ cwd: '/in/app/src', mcpServers: [] });
  for (const cwd of ['/real/app2', '/real/app/../x'])
    expect(open(cwd)).toEqual({
      toEditor: expect.objectContaining({
        error: expect.objectContaining({ message: expect.stringContaining('--workspace') }),
      }),
    });
});
