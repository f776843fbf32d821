import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { world } from '../../lab/index.ts';

test('the deprecated alias still picks the mode, with a warning', async () => {
  const w = world({ env: { SANDY_EGRESS_PROXY: '2' } });
  const script = 'echo $SANDY_EGRESS_MODE; grep egress_mode /etc/sandy-session.json';
  const { stdout, stderr } = await w.sandy(['--exec', 'sh', '-c', script], { cwd: w.workspace('app') });
  expect(stdout).toBe('strict\n  "egress_mode": "strict",\n');
  expect(stderr).toContain('Use SANDY_EGRESS_STRICT=1');
});

test.each([
  [{ SANDY_EGRESS_STRICT: '1', SANDY_EGRESS_PROXY: '0' }, 'both for strict egress and for no isolation'],
  [{ SANDY_ENGINE: 'native', SANDY_EGRESS_NO_ISOLATION: '1' }, 'The native engine gives no real network'],
  [{ SANDY_LOCAL_LLM_HOST: '0.0.0.0:11434' }, 'names no one server'],
  [{ SANDY_PORTS: '70000' }, 'is not a port to publish'],
  [{ SANDY_HOST_PORTS: '3128' }, 'which it uses itself'],
  [{ SANDY_CA_CERTS: '/nowhere.pem' }, 'no certificate could be read'],
])('%j is refused before anything is made', async (env, cause) => {
  const w = world({ env });
  const result = await w.sandy(['--exec', 'true'], { cwd: w.workspace('app') });
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  expect(existsSync(join(w.sandyHome, 'sandboxes'))).toBe(false);
});
