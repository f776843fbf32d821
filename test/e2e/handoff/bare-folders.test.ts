import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { leftovers, liveSandbox, on, PODMAN, USER_SETUPS, world } from '../../lab/index.ts';

test.each([USER_SETUPS[0], PODMAN])(
  'the bare folders are listed under their old names too, on $name',
  async (setup) => {
    const w = on(setup, world({ env: { SANDY_HANDOFF_DIRS: '1' } }));
    const cwd = w.workspace('app');
    const box = await liveSandbox(w, cwd);
    const format = '{{range .Mounts}}{{.Destination}} {{.RW}}{{"\\n"}}{{end}}';
    const listed = await w.run([setup.engine, 'inspect', '-f', format, `sandy-${identifySandbox(cwd).id}`]);
    expect(listed.stdout.split('\n')).toEqual(
      expect.arrayContaining(['/home/claude/.handoff/outbox true', '/home/claude/.handoff/inbox false']),
    );
    const script =
      'touch /home/claude/.handoff/outbox/a ~/.handoff/outbox/b ~/scratch && ! touch ~/.handoff/inbox/c && pwd';
    expect((await box.sh(script)).stdout).toBe(`${cwd}\n`);
    await box.end();
    expect(readdirSync(join(w.sandyHome, 'sandboxes', identifySandbox(cwd).id, 'handoff/outbox'))).toEqual(['a', 'b']);
    expect(await leftovers(w)).toEqual([]);
  },
);
