const SHEBANG = /^#![ \t]*(\/\S+)/;
/** What a wrapper hands over to, also in the `'''exec'` form with which pip and uv get round a long shebang. */
const EXEC = /^[ \t]*(?:'''exec'|exec)[ \t]+(?:"([^"\n]+)"|'([^'\n]+)'|(\S+))/gm;
const SHELL = /^#!.*\b(ba|da|z|k)?sh\b/;

/** The programs that a script names by their full paths: its interpreter, and what it `exec`s. */
export function programsNamedIn(script: string, userHome: string): string[] {
  const handedTo = SHELL.test(script)
    ? [...script.matchAll(EXEC)].map((found) => found[1] ?? found[2] ?? found[3])
    : [];
  return [SHEBANG.exec(script)?.[1], ...handedTo]
    .map((path = '') => path.replace(/^(~|\$HOME|\$\{HOME\})(?=\/)/, () => userHome))
    .filter((path) => path.startsWith('/') && !path.includes('$'));
}
