// The variables by which tools and their managers find a version. No other variable of the host's goes in.

/** Each names an installed tool, which then comes along even if it is not on PATH. */
export const TOOL_HOMES = [
  ...['JAVA_HOME', 'M2_HOME', 'MAVEN_HOME', 'GRADLE_HOME', 'GOROOT', 'DOTNET_ROOT', 'CONDA_PREFIX'],
  ...['HOMEBREW_PREFIX', 'ASDF_DIR'],
];

const VERSION_VARIABLE = /^([A-Z]+ENV_VERSION|(ASDF|MISE)_\w+_VERSION|RUSTUP_TOOLCHAIN|GOTOOLCHAIN)$/;
const VERSION = /^[\w.:+ -]{1,100}$/;

/** `inside` gives a folder's path in the sandbox, if it is there. */
export function toolVariables(
  env: NodeJS.ProcessEnv,
  managers: Record<string, string>,
  inside: (folder: string) => string | undefined,
): Record<string, string> {
  const folders = [...TOOL_HOMES.map((name) => [name, env[name]]), ...Object.entries(managers)];
  // The host's gems are read-only, so they can be found but not be added to.
  const gems = gemFolders(env).flatMap((folder) => inside(folder) ?? []);
  return Object.fromEntries(
    [
      ...Object.entries(env).filter(([name, value = '']) => VERSION_VARIABLE.test(name) && VERSION.test(value)),
      ...folders.map(([name, folder]) => [name, folder && inside(folder)]),
      // The colon at the end keeps Ruby's default folders.
      ['GEM_PATH', gems.length > 0 ? `${gems.join(':')}:` : undefined],
    ].filter(([, value]) => value),
  );
}

export function gemFolders(env: NodeJS.ProcessEnv): string[] {
  return [...new Set(`${env.GEM_HOME}:${env.GEM_PATH}`.split(':'))].filter((folder) => folder.startsWith('/'));
}
