import { expect, test, vi } from 'vitest';
import { usesLfs } from '../../../src/guest/project-setup/lfs.ts';
import { world } from '../../lab/index.ts';

const RULE = '*.bin filter=lfs diff=lfs -text\n';

test.each([
  ['.gitattributes', RULE, true],
  ['assets/models/.gitattributes', RULE, true],
  ['a/b/c/.gitattributes', RULE, false],
  ['node_modules/x/.gitattributes', RULE, false],
  ['.gitattributes', `# ${RULE}*.sh eol=lf\n`, false],
])('%s with %j: LFS is %s', (path, text, expected) => {
  const workspace = world().workspace('app', { files: { [path]: text } });
  // A busy machine must not cut the search short.
  const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
  const found = usesLfs(workspace);
  clock.mockRestore();
  expect(found).toBe(expected);
});
