import { join } from 'node:path';
import { expect, test } from 'vitest';
import { world } from '../lab/index.ts';
import { MIB, sparse } from '../unit/limits/kit.ts';
import { supervised } from './supervised.ts';

test.runIf(process.platform === 'linux')(
  'an overgrown overlay is named at exit, and hides no other change',
  async () => {
    const w = world({ env: { SANDY_CHECKPOINTS: '0' } });
    for (const name of ['agents', 'commands']) w.write(join(w.root, 'shop/.claude', name, 'own.md'), 'x');
    const box = await supervised(w);
    const { sandboxDir } = box.supervisor.plan;
    const large = sparse(w, join(sandboxDir, 'workspace-agents/large'), 256 * MIB + 1);
    w.write(join(sandboxDir, 'workspace-commands/new.md'), 'x');
    await box.supervisor.stop();
    const said = box.events.map(({ text }) => text).join('\n');
    expect(said).toMatch(/workspace-agents holds too much to compare.*Remove its large files/s);
    expect(said).toContain('A .claude/commands/new.md');
    const review = () => w.sandy(['--accept', '--dry-run'], { cwd: box.workspace });
    expect(await review()).toMatchObject({ code: 1, stderr: expect.stringContaining('holds too much to compare') });
    w.write(large, 'small');
    expect(await review()).toMatchObject({ code: 0, stdout: expect.stringContaining('new.md') });
  },
);
