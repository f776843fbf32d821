// Tells whether a file of the user's that would enter the sandbox holds a credential. Comments count, since a password
// that was commented out still works.

/** A program's source is full of variables named `token`, so there only a value that looks generated counts. */
export type TextKind = 'settings' | 'program';

/** A shorter value is a local server's stand-in for a key, such as "not-needed", which any README may quote. */
export const MIN_KEY_LENGTH = 20;

const PRIVATE_NAME =
  /credential|secret|^\.?(env|netrc|pgpass|htpasswd)(\.(local|prod\w*|dev\w*))?$|token$|^auth\.json$|^id_[a-z0-9]+$|\.(key|p12|pfx|jks|keystore|keytab|password)$/i;

const TOKEN_SHAPES = [
  /\b(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[baprs]-|npm_|pypi-|hf_|xai-|AIza)(?=[\w-]{0,60}\d)(?=[\w-]{0,60}[A-Z])[\w-]{20}/,
  /\bA[KS]IA[0-9A-Z]{16}\b/,
  /PRIVATE KEY(?: BLOCK)?-----\s{0,4}[\w+/]{4}/,
  // A URL with a password, one with a token for a user name, and a conda channel with a token.
  /:\/\/[^\s/:@]{0,200}:(?![$%{<])[^\s/@]{1,500}@/,
  /https?:\/\/[\w-]{20,500}@/,
  /https?:\/\/[^\s/]{1,200}\/t\/[\w-]{16}/,
  /\b(?:Bearer|Basic) (?=[\w+/.=-]{0,60}\d)[\w+/.=-]{16}/,
];

const SECRET_NAME = '(?:pass(?:word|wd|phrase)|[_.-](?:pass|pwd?|auth|key)|secret|token|(?:api|access|private)key)';
/** `name = value`, `"name": "value"` and `<name>value`. */
const ASSIGNMENT = new RegExp(
  `${SECRET_NAME}(?:["']?[ \\t]{0,40}[=:][ \\t]{0,40}["']?|>\\s{0,80})([^\\s"'<>,;]{1,500})`,
  'gi',
);

/** A reference to a value that is kept elsewhere, a switch, or a sample from Maven's stock settings. */
const NOT_A_VALUE = /^(?:[$%`(=/~[#]|\{[{$]|(?:true|false|yes|no|none|null|on|off|optional|repopwd|proxypass)$)/i;
const LOOKS_GENERATED = /^(?=.*\d)(?=.*[a-z])[\w+/=!@#^&*~-]{12,}$/i;

export function hasPrivateName(name: string): boolean {
  return PRIVATE_NAME.test(name);
}

/** For a file that the user has named. `block-secrets.sh` and `secret-scan.md` are about secrets, and hold none. */
export function looksPrivate(name: string): boolean {
  return hasPrivateName(name) && !/^\w+[-_][\w-]+\.(md|(ba|z)?sh|py|[cm]?[jt]s|rb)$/.test(name);
}

export function holdsCredential(text: string, kind: TextKind): boolean {
  if (TOKEN_SHAPES.some((shape) => shape.test(text))) return true;
  for (const [, value = ''] of text.matchAll(ASSIGNMENT)) {
    if (!NOT_A_VALUE.test(value) && (kind === 'settings' || LOOKS_GENERATED.test(value))) return true;
  }
  return false;
}
