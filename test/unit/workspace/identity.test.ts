import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { mappedPath } from '../../../src/workspace/placement.ts';

test.each([
  ['/home/alice/dev/myproject', 'myproject-d40e2072'],
  ['/home/alice/My Project (v2)', 'MyProjectv2-6349bc25'],
  ['/home/alice/café-日本語', 'caf--0a09fb94'],
  ['/home/alice/my_app.v2', 'my_app.v2-2d4f46a3'],
  ['/home/alice/日本語', 'project-8f747b96'],
  ['/home/alice/.dotfiles', '.dotfiles-f8b90a55'],
])('%s has the name that the bash sandy gives it', (path, name) => {
  expect(identifySandbox(path).id).toBe(name);
});

test.each([
  ['/home/al/dev/x', '/home/claude/dev/x'],
  ['/home/al', '/home/al'],
  ['/home/alice/x', '/home/alice/x'],
  ['/srv/x', '/srv/x'],
])('%s is mapped to %s', (path, inside) => {
  expect(mappedPath(path, '/home/al')).toBe(inside);
});
