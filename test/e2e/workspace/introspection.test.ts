import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { world } from '../../lab/index.ts';

test('the schema, the version and the protected paths have the shapes that scripts read', async () => {
  const w = world();
  const { stdout, stderr } = await w.sandy(['--print-schema']);
  const { config, protected_paths: paths, cli_flags: flags, agents, sandy } = JSON.parse(stdout);
  expect([stderr, stdout.split('\n').length]).toEqual(['', 2]);
  expect(config.privileged_keys.find(({ name }) => name === 'SANDY_SSH')).toMatchObject({
    type: 'enum',
    choices: ['token', 'agent'],
    default: 'token',
    passive_approval_required: true,
  });
  expect(paths.files).toEqual(expect.arrayContaining(['.bashrc', '.claude/settings.local.json', 'lefthook-local.yml']));
  expect([paths.dirs_always_mount[0], paths.dirs_always_mount.at(-1)]).toEqual(['.git/hooks', '.github/workflows']);
  expect(flags).toContainEqual(
    expect.objectContaining({ name: '--validate-config', type: 'string', arg_name: 'PATH' }),
  );
  expect(agents[0]).toMatchObject({ name: 'claude', image: 'sandy-claude-code' });
  expect(JSON.parse((await w.sandy(['--print-version'])).stdout)).toMatchObject({ version: sandy.version });
  const listed = await w.sandy(['--print-protected-paths'], { env: { SANDY_ALLOW_WORKFLOW_EDIT: '1' } });
  expect(listed.stdout).toMatch(/^file:\.bashrc$.*^gitfile:\.git\/config$.*^dir:\.git\/hooks$/ms);
  expect(listed.stdout).not.toMatch(/workflows/);
  expect(existsSync(w.sandyHome)).toBe(false);
});

test('--validate-config finds what a launch finds', async () => {
  const w = world();
  w.write('.sandy/config', 'SANDY_EGRESS_PROXY=2\n');
  const files = { '.sandy/config': 'SANDY_EGRESS_PROXY=1\r\nSANDY_MODLE=x\r\n', '.sandy/.secrets': 'SANDY_SSH=agent' };
  const cwd = w.workspace('app', { files });
  const validate = async (path: string) => {
    const { code, stdout } = await w.sandy(['--validate-config', path], { cwd });
    return { code, ...JSON.parse(stdout) };
  };
  expect(await validate('.sandy/config')).toMatchObject({
    code: 0,
    source_tier: 'passive',
    unknown_keys: ['SANDY_MODLE'],
    privileged_keys_requiring_approval: ['SANDY_EGRESS_PROXY', 'SANDY_SSH'],
    approval_status: 'pending',
  });
  const { stdout, stderr } = await w.sandy(['--print-plan'], { cwd });
  expect(JSON.parse(stdout).network.mode).toBe('strict');
  expect(stderr).toMatch(/Did you mean SANDY_MODEL.*ignored: SANDY_EGRESS_PROXY, SANDY_SSH/s);
  expect(await validate('../.sandy/config')).toMatchObject({
    source_tier: 'privileged',
    approval_status: 'none_required',
  });
  expect(await validate('missing/config')).toMatchObject({ code: 1, path: `${cwd}/missing/config` });
});
