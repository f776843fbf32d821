import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { identifySandbox } from '../../src/store/identity.ts';
import type { World } from './world.ts';

const OLD_SESSION = '0b1c8f52-6d1e-4b7a-9c53-2f0e4a7d9e11';

/** A sandbox as the bash sandy 1.7 leaves it. With `firstLayout`, Claude's state lies at the top. */
export function bashSandbox(w: World, workspace: string, { firstLayout = false, version = '1.7.0' } = {}) {
  const name = identifySandbox(workspace).id;
  const folder = join(w.sandyHome, 'sandboxes', name);
  const inside = workspace.replace(w.home, '/home/claude');
  const claude = firstLayout ? folder : join(folder, 'claude');
  const h16 = createHash('sha256').update(workspace).digest('hex').slice(0, 16);
  const common = {
    sessionId: OLD_SESSION,
    cwd: inside,
    version: '2.1.0',
    isSidechain: false,
    userType: 'external',
    timestamp: '2026-07-01T10:00:00.000Z',
  };
  const [asked, answered] = ['11111111-1111-4111-8111-111111111111', '22222222-2222-4222-8222-222222222222'];
  const transcript = [
    { ...common, type: 'user', uuid: asked, parentUuid: null, message: { role: 'user', content: 'An old question' } },
    {
      ...common,
      type: 'assistant',
      uuid: answered,
      parentUuid: asked,
      message: {
        id: 'msg_1',
        role: 'assistant',
        model: 'claude-opus-5',
        content: [{ type: 'text', text: 'An old answer' }],
        usage: { input_tokens: 1, output_tokens: 1 },
      },
    },
  ];
  const record = {
    schema_version: 1,
    sandbox_name: name,
    workspace_path: workspace,
    first_seen_at: '2026-04-26T17:33:01Z',
    last_seen_at: '2026-07-01T10:00:00Z',
    sandy_version_first: version,
    sandy_version_last: version,
  };
  w.write(
    join(claude, 'projects', inside.replace(/[^A-Za-z0-9]/g, '-'), `${OLD_SESSION}.jsonl`),
    transcript.map((line) => `${JSON.stringify(line)}\n`).join(''),
  );
  w.write(join(claude, 'settings.json'), '{"enabledPlugins":{"kept@market":false}}\n');
  w.write(join(claude, 'plugins/mine/note'), 'a plugin\n');
  w.write(join(folder, 'WORKSPACE.json'), `${JSON.stringify(record, null, 2)}\n`);
  for (const file of ['.sandy_created_version', '.sandy_last_version']) w.write(join(folder, file), `${version}\n`);
  for (const cache of ['pip', 'npm-global', 'go', 'cargo'])
    w.write(join(folder, cache, 'bin', `from-${cache}`), `#!/bin/sh\necho ${cache}\n`, 0o755);
  w.write(join(folder, 'uv/note'), 'uv\n');
  w.write(`${folder}.claude.json`, '{"mcpServers":{},"theme":"light","installMethod":"native","tipsDisabled":true}\n');
  // The hash is that of SANDY_SSH=agent.
  const approval = w.write(
    join(w.sandyHome, `approvals/passive-${h16}.list`),
    `46c0c4c74faf20f4291ea755e5f2979189039efc4d0163929bdd28f54784d365\n# workspace: ${workspace}\n# approved:  2026-07-01T09:00:00Z\nSANDY_SSH\n`,
    0o600,
  );
  return { name, folder, approval, h16 };
}
