import { existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { NATIVE, on, world } from '../../lab/index.ts';

test('a setting that cannot be honoured stops the launch, and once it is mended it holds', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { files: { 'schlüssel.pem': 'one', 'b.key': 'two', 'c.txt': 'three' } });
  const config = join(w.sandyHome, 'config');
  const launch = () => w.sandy(['--exec', 'sh', '-c', 'touch ran; cat *.pem *.key *.txt'], { cwd });
  const expectRefusal = async (said: string) => {
    expect(await launch()).toMatchObject({ code: 1, stderr: expect.stringContaining(said) });
    expect(JSON.parse((await w.sandy(['--validate-config', config])).stdout).errors[0]).toContain(said);
    expect(existsSync(join(cwd, 'ran'))).toBe(false);
  };
  mkdirSync(w.sandyHome, { recursive: true });
  symlinkSync('../dotfiles/config', config);
  await expectRefusal(`${config} is a dangling symlink`);
  w.write('dotfiles/config', '\nSANDY_ALLOW_LAN_HOSTS=0.0.0.0/0\n');
  await expectRefusal(`SANDY_ALLOW_LAN_HOSTS in ${config}:2 is not valid`);

  rmSync(config);
  const comment = Buffer.from('# f\xfcr mich\n', 'latin1');
  writeFileSync(config, Buffer.concat([comment, Buffer.from('SANDY_HIDE=schlüssel.pem, *.{key,p12}\n')]));
  expect(await launch()).toMatchObject({ code: 0, stdout: 'three' });
});
