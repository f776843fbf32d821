import { expect, test } from 'vitest';
import { GitFailure } from '../../../src/checkpoints/git/program.ts';

const failure = (stderr: string) => new GitFailure(['fast-import'], { status: 128, stdout: Buffer.alloc(0), stderr });

test.each([
  "fatal: sha1 file 'objects/pack/tmp_pack_NOIzzH' write error. Out of diskspace",
  'fatal: unable to write loose object file: No space left on device',
])('%s is a full disk', (said) => {
  expect(failure(said)).toMatchObject({
    code: 'disk_full',
    message: `The disk is full, so git fast-import failed: ${said}`,
    fix: expect.stringContaining('Free some space'),
  });
});

test('any other failure sends the user to git fsck', () => {
  expect(failure('fatal: bad object')).toMatchObject({
    code: 'host_command_failed',
    fix: 'Check the repository: git fsck',
  });
});
