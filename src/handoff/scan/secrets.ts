import { Refusal } from '../format/refusal.ts';

const SHAPES: [string, RegExp][] = [
  ['an Anthropic key', /(?<![a-z])sk-ant-[\w-]{4}/],
  ['an OpenAI key', /(?<![a-z])sk-(?:(?:proj|svcacct|admin)-[\w-]{20}|[A-Za-z0-9]{40})/],
  ['an xAI key', /(?<![a-z])xai-[A-Za-z0-9]{40}/],
  ['a GitHub token', /gh[pousr]_[A-Za-z0-9]{20}|(?<![a-z])gh[pousr]_[A-Za-z0-9]{4}|github_pat_\w{20}/],
  ['an AWS access key', /A[KS]IA[0-9A-Z]{16}/],
  ['a Slack token', /xox[baprs]-[A-Za-z0-9-]{4}/],
  ['a Google key', /AIza[\w-]{20}/],
];

const KEY_HEADER = /BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY/g;
/** Room after a header for the lines that an encrypted key or PGP puts before the key itself. */
const KEY_REACH = 500;
/** Base64 that opens as the common key formats do, or that is long and mixed enough to be no word, path or hash. */
const KEY_OPENING = /(?:MI[GHI]|M[CEH][\dA-Za-z][CE]AQ|b3BlbnNzaC)[A-Za-z0-9+/]{8}/;
const BASE64_RUN = /[A-Za-z0-9+/]{40,}/g;

/** Shorter values, such as "none", would match ordinary prose. */
const MIN_SECRET_LENGTH = 8;

/** Refuses text that holds a known credential or the shape of one. The refusal says where, never what. */
export function refuseSecrets(
  text: string,
  where: (line: number, index: number) => string,
  secrets: readonly string[],
): void {
  const found = findSecret(text, secrets);
  if (found === undefined) return;
  // Unpacked text can have too many lines to split.
  let line = 1;
  for (let at = 0; at < found.index; at++) if (text[at] === '\n') line++;
  throw new Refusal(
    'secret_content',
    `${where(line, found.index)} holds a secret: ${found.what}. Take it out and send again.`,
  );
}

export function holdsSecret(text: string, secrets: readonly string[]): boolean {
  return findSecret(text, secrets) !== undefined;
}

function findSecret(text: string, secrets: readonly string[]): { what: string; index: number } | undefined {
  const real = secrets.filter((secret) => secret.length >= MIN_SECRET_LENGTH);
  return [
    ...real.map((secret) => ({ what: "one of this sandbox's credentials", index: text.indexOf(secret) })),
    ...SHAPES.map(([what, shape]) => ({ what: `it looks like ${what}`, index: text.search(shape) })),
    { what: 'it looks like a private key', index: findPrivateKey(text) },
  ].find(({ index }) => index >= 0);
}

/** Prose may name a PEM header. It is a key only when key material follows, however that is quoted or indented. */
function findPrivateKey(text: string): number {
  const isMixed = (run: string): boolean => [/[A-Z].*[A-Z]/, /[a-z]/, /[\d+]/].every((kind) => kind.test(run));
  const header = [...text.matchAll(KEY_HEADER)].find(({ index }) => {
    const following = text.slice(index, index + KEY_REACH);
    return KEY_OPENING.test(following) || following.match(BASE64_RUN)?.some(isMixed);
  });
  return header?.index ?? -1;
}
